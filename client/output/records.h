/* A report as JSON or CSV, written row by row, since a query can return more than fits in memory.
 *
 * Name the columns, then put each row's values in their order. */
#pragma once

#include "client/output/report.h"

/* Start with the report, and zeros. */
struct records {
    struct report *report;
    VECTOR(char *) keys; /* encoded */
    size_t column;
    bool begun;
    char *extras;               /* further members of the JSON object */
    struct map frame_by_symbol; /* encoded frames repeat from stack to stack */
    VECTOR(char *) frames;
};

/* The list ends with NULL. */
void records_add_columns(struct records *records, ...) __attribute__((sentinel));

void records_put_text(struct records *records, const char *text); /* NULL is null */
void records_put_count(struct records *records, uint64_t count);
void records_put_signed(struct records *records, int64_t number);
void records_put_flag(struct records *records, bool flag);
void records_put_null(struct records *records);
void records_put_real(struct records *records, double real);
/* Null if `known` is false. */
void records_put_optional(struct records *records, bool known, uint64_t count);
/* For a value that the caller has encoded for the report's format. */
void records_put_encoded(struct records *records, const char *encoded);
/* Frames in JSON; in CSV, their names joined by " < ". Both are innermost first. */
void records_put_stack(struct records *records, uint32_t stack_id);

/* A JSON string, or null. The caller frees it. */
char *records_encode_json(const char *text);

/* The stack as JSON. The caller frees it. */
char *records_encode_stack(struct records *records, uint32_t stack_id);
/* The members of a JSON object that name a site and give its stack. The caller frees them. */
char *records_encode_site(struct records *records, uint32_t stack_id);
/* Adds a member to the JSON object, after the rows. CSV has no place for it. */
void records_add_extra(struct records *records, const char *key, const char *encoded);
bool records_are_json(const struct records *records);

/* Ends the output, even if there was no row. */
void records_finish(struct records *records, uint64_t omitted_rows);
void records_deinit(struct records *records);
