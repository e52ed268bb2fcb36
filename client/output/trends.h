/* The output that `growth`, `leaks` and `rss` share: sparklines, rates and advice. */
#pragma once

#include "analysis/findings/advice.h"
#include "analysis/growth/trend.h"
#include "client/output/records.h"
#include "client/output/table.h"

/* Puts a sparkline from 0 up to the series' highest value, in block characters where the locale has them. */
void table_put_sparkline(struct table *table, const struct series *series);
/* Puts the series in the next column, as an array. Only JSON has such a column. */
void records_put_series(struct records *records, const struct series *series);
/* Puts "+1.5 MiB/s", or an empty cell for 0. */
void table_put_rate(struct table *table, uint64_t bytes_per_second);

void advice_print(const struct report *report, const struct advice_list *list);
/* Adds the member `advice` to the open object. */
void advice_write_json(struct json *json, const struct advice_list *list);
