/* What keeps a row of `leaks` alive, in each format. */
#pragma once

#include "analysis/leaks/reference_chain.h"
#include "client/output/records.h"
#include "client/output/table.h"

void why_put_notes(struct table *table, const struct leaks *leaks, const struct group *row);
void why_put_value(struct records *records, const struct leaks *leaks, const struct group *row);
/* Suggests the command that shows it, if there is one that would for this recording. */
void why_suggest(struct report *report, const struct leaks *leaks);
