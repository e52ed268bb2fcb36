/* What the reports on growth have in common. The caller frees the texts. */
#pragma once

#include "analysis/findings/advice.h"
#include "analysis/growth/trend.h"
#include "client/output/records.h"

/* From 0 up to the series' highest, in block characters where the locale has them. */
char *sparkline_draw(const struct series *series);
char *series_encode(const struct series *series);
/* "+1.5 MiB/s", or "" for none. */
char *rate_describe(uint64_t bytes_per_second);

void advice_print(const struct report *report, const struct advice_list *list);
void advice_add_extra(struct records *records, const struct advice_list *list);
