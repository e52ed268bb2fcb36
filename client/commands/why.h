/* The output of `leaks --why`: the chain of pointers that keeps a row's blocks alive, as text, JSON or CSV. */
#pragma once

#include "analysis/leaks/reference_chain.h"
#include "client/output/records.h"
#include "client/output/table.h"

void why_put_notes(struct table *table, const struct leaks *leaks, const struct group *row);
void why_put_value(struct records *records, const struct leaks *leaks, const struct group *row);
/* Suggests --why, with --scan if need be, where that would show what holds the growing blocks. */
void why_suggest(struct report *report, const struct leaks *leaks);
