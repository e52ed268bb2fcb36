/* The one writer of JSON, for reports, exports and the viewer. It builds no tree: each value goes straight to a stream,
 * or to a buffer in memory, so the output may be larger than memory.
 *
 * Each function takes a key, which is NULL for an item of an array and for the outermost value. The writer adds the
 * commas. Any bytes may be passed as text, since invalid UTF-8 is written as \xNN. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"

/* The first two styles write only ASCII, which keeps C1 controls and bidirectional marks away from a terminal. */
enum json_style {
    JSON_SPACED,    /* a space follows each comma and colon */
    JSON_COMPACT,   /* no spaces */
    JSON_PRINTABLE, /* no spaces, in UTF-8, with texts as text_printable rewrites them for a person to read */
};

/* All zeros is an empty writer that collects spaced JSON in memory. */
struct json {
    FILE *stream; /* if this is NULL, the output goes to `buffer` */
    enum json_style style;
    struct buffer buffer;
    bool needs_comma;
    bool needs_newline; /* set it to begin the next value or closing bracket on a new line */
};

/* `bracket` is '{' or '[' to open an object or an array, and '}' or ']' to close it. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);

/* These open an object or an array, run the statement that follows once, and close it, which sets `needs_comma` and so
 * ends the loop. A `break` or a `return` in that statement leaves it open. */
#define JSON_OBJECT(json, key) for (json_open(json, key, '{'); !(json)->needs_comma; json_close(json, '}'))
#define JSON_ARRAY(json, key) for (json_open(json, key, '['); !(json)->needs_comma; json_close(json, ']'))
/* An array with an object for each of the first `count` items, or for each item of a vector. The statement that follows
 * writes that object's members. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is the name that is declared
#define JSON_FIRST_OBJECTS(json, key, item, items, count)                                    \
    JSON_ARRAY (json, key)                                                                   \
        for (__typeof__(*(items)) *item = (items); item && item < (items) + (count); item++) \
            JSON_OBJECT (json, NULL)
// NOLINTEND(bugprone-macro-parentheses)
#define JSON_OBJECTS(json, key, item, vector) JSON_FIRST_OBJECTS (json, key, item, (vector)->items, (vector)->count)

/* A NULL text is written as null, and so is a real that is infinite or not a number. */
void json_put_text(struct json *json, const char *key, const char *text);
void json_put_real(struct json *json, const char *key, double real);
void json_put_count(struct json *json, const char *key, uint64_t count);
void json_put_signed(struct json *json, const char *key, int64_t number);
void json_put_flag(struct json *json, const char *key, bool flag);
void json_put_null(struct json *json, const char *key);
/* Writes the number, or null if `is_known` is false. */
void json_put_optional(struct json *json, const char *key, bool is_known, uint64_t count);
/* Writes the number, or null if it is STORE_UNKNOWN. */
void json_put_known(struct json *json, const char *key, int64_t number);
/* Writes an array of `count` texts. */
void json_put_texts(struct json *json, const char *key, const char *const *texts, size_t count);
/* Copies text that is JSON already: a value, or several members of the open object. */
void json_put_encoded(struct json *json, const char *key, const char *encoded);

/* Returns what was collected in memory, which the caller frees, and leaves the writer empty. */
char *json_take_text(struct json *json);
