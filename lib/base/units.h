/* Sizes, times and counts, as people type and read them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* "4096", "64M", "64MB", "64 MiB", "1.5g". Every unit is a power of 1024. */
bool size_parse(const char *text, uint64_t *bytes, struct error *error);
/* "90s", "2m", "500ms", "1.5 h", "1m30s". A bare number is in seconds. */
bool duration_parse(const char *text, int64_t *ms, struct error *error);
/* "1M/s", "64 KiB/min", "1g/h", "10M/day". A size alone is per second. */
bool rate_parse(const char *text, double *bytes_per_second, struct error *error);
/* Decimal digits only, up to `limit`. */
bool count_parse(const char *text, uint64_t limit, uint64_t *count, struct error *error);

enum { UNIT_TEXT_SIZE = 32 };

/* Returned by value, so `size_format(bytes).text` lasts until the end of its statement. */
struct unit_text {
    char text[UNIT_TEXT_SIZE];
};

/* For any other short text, such as a number. A longer one is cut. */
struct unit_text unit_text(const char *format, ...) PRINTF_LIKE(1);
struct unit_text size_format(uint64_t bytes);                 /* "512 B", "1.5 MiB" */
struct unit_text duration_format(int64_t ms);                 /* "12 ms", "1.25 s", "2m 05s" */
struct unit_text count_format(uint64_t count);                /* "1,234,567" */
struct unit_text share_format(uint64_t part, uint64_t whole); /* "12%"; "0%" and "100%" only when exact */

/* The ending of a regular noun after this count: "" or "s". */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
