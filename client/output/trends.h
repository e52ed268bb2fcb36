/* The output that `growth`, `leaks` and `rss` share: sparklines, rates and advice. The caller frees the texts.
 */
#pragma once

#include "analysis/findings/advice.h"
#include "analysis/growth/trend.h"
#include "client/output/records.h"

/* A sparkline from 0 up to the series' highest value, in block characters where the locale has them. */
char *series_draw(const struct series *series);
/* Puts the series in the next column, as an array. Only JSON has such a column. */
void series_put(struct records *records, const struct series *series);
/* "+1.5 MiB/s", or "" for none. */
char *rate_describe(uint64_t bytes_per_second);

void advice_print(const struct report *report, const struct advice_list *list);
/* Adds the member `advice` to the open object. */
void advice_write_json(struct json *json, const struct advice_list *list);
