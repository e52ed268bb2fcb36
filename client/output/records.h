/* A report's rows as JSON or CSV. They are written to standard output one by one, since a query can return more than
 * fits in memory. Name the columns, then put each row's values in the same order, then call records_finish. */
#pragma once

#include "client/output/json.h"
#include "client/output/report.h"

/* Start with the report, and zeros. */
struct records {
    struct report *report;
    VECTOR(char *) keys;
    size_t column; /* how many values the current row has */
    bool begun;
    struct json json;
    struct json extras;         /* members of the JSON object that follow the rows. CSV leaves them out */
    struct map frame_by_symbol; /* frames repeat from stack to stack, so each is encoded once, into `frames` */
    VECTOR(char *) frames;
};

/* Takes the names of the columns, and then NULL. */
void records_add_columns(struct records *records, ...) __attribute__((sentinel));

void records_put_text(struct records *records, const char *text); /* NULL is null in JSON, and an empty cell in CSV */
void records_put_count(struct records *records, uint64_t count);
void records_put_signed(struct records *records, int64_t number);
void records_put_flag(struct records *records, bool flag);
void records_put_real(struct records *records, double real);
/* Puts the number, or null if `known` is false. */
void records_put_optional(struct records *records, bool known, uint64_t count);
/* Frames in JSON; in CSV, their names joined by " < ". Both are innermost first. The analysis is the report's own, or
 * else one other, as when two recordings are compared. */
void records_put_stack(struct records *records, const struct analysis *analysis, uint32_t stack_id);

bool records_are_json(const struct records *records);
/* For any other kind of value: moves to the next column and returns its key. Write the value to records->json. */
const char *records_next_key(struct records *records);
/* Adds the member `stack` to the open object of `json`. */
void records_write_stack(struct records *records, struct json *json, uint32_t stack_id);
/* Adds the members of the stack's owner frame, and then `stack`, to the open object of records->json. */
void records_write_site(struct records *records, uint32_t stack_id);

/* Ends the output, even if there was no row. */
void records_finish(struct records *records, uint64_t omitted_rows);
void records_deinit(struct records *records);
