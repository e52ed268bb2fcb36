/* The output of `leaks --why`: for each row, the variables that snapshots name, and the chain that a scan found. */
#pragma once

#include "analysis/leaks/row_holders.h"
#include "client/output/records.h"
#include "client/output/table.h"

/* Puts the answer under the table's latest row. Returns whether there is one. */
bool why_put_notes(struct table *table, const struct leaks *leaks, const struct row_holders *all,
                   const struct group *row);
/* Puts it in the next column of JSON or CSV. */
void why_put_value(struct records *records, const struct leaks *leaks, const struct row_holders *all,
                   const struct group *row);

/* Says how to learn what holds the blocks, if there is a way. The report must have its findings if any block grows. */
void why_suggest(struct report *report, const struct leaks *leaks, bool has_unknown_holder);
