/* One statement of the user's, run on a recording with the virtual tables present. It can change nothing. */
#pragma once

#include "store/batch.h"
#include "store/events/event_reader.h"

enum value_type { VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT, VALUE_BLOB };

/* `bytes` is the blob, or else the value as text; it lasts until the next row. */
struct query_value {
    enum value_type type;
    int64_t integer;
    double real;
    const char *bytes;
    size_t size;
};

struct query;

/* The daemon refreshes the table `sites` only now and then. This hides it behind a temporary table, which gets
 * the rows in the batch `sites`. */
bool query_replace_sites(struct recording *recording, const struct batch *sites, struct error *error);

/* Destroy the query before closing the recording. */
struct query *query_create(struct recording *recording, const char *sql, struct error *error);
void query_destroy(struct query *query);

size_t query_column_count(const struct query *query);
const char *query_column_name(const struct query *query, size_t column);

enum read_result query_next(struct query *query, struct error *error);
struct query_value query_value(const struct query *query, size_t column);
