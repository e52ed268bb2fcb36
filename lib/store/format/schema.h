/* The tables of a recording, and the statements that fill them. docs/reference.md explains each column. */
#pragma once

#include <stdbool.h>

struct sqlite3;

enum statement {
    PUT_FACT,
    PUT_PROCESS,
    PUT_HEAP,
    PUT_SAMPLED_HEAP,
    PUT_HOOK,
    PUT_THREAD,
    PUT_BINARY,
    PUT_MODULE,
    PUT_WARNING,
    PUT_MARK,
    PUT_TIMELINE,
    CLEAR_SITES,
    PUT_SITE,
    CLEAR_SOURCE_LINES,
    PUT_SOURCE_LINE,
    PUT_ADDRESS,
    PUT_STRING,
    PUT_SYMBOL,
    PUT_STACK_PAGE,
    PUT_COUNTER_SET_PAGE,
    PUT_EVENT_CHUNK,
    PUT_SCAN,
    CLEAR_ROOTS,
    PUT_ROOT,
    CLEAR_SCAN_PAGES,
    PUT_SCAN_PAGE,
    PUT_MEMORY,
    PUT_UNEXPLAINED,
    PUT_PIN,
    PUT_RESIDENT,
    PUT_ERROR,
    PUT_CHECK,
    PUT_FAILURE,
    PUT_HIGH_WATER,
    PUT_KILL,
    PUT_JEMALLOC,
    PUT_COLLECTED,
    PUT_PERIOD,
    CLEAR_PERIODS,
    PUT_DROPPED,
    CLEAR_EVENT_CHUNKS,
    PUT_SURVIVOR_CHUNK,
    CLEAR_SURVIVOR_CHUNK,
    CLEAR_SURVIVORS,
    RAISE_TIMELINE_PEAKS, /* from here on, see coarsening.c for the order */
    THIN_TIMELINE,
    THIN_MEMORY,
    THIN_UNEXPLAINED,
    THIN_RESIDENT,
    THIN_RESIDENT_ENDS,
    THIN_PINS,
    THIN_JEMALLOC,
    STATEMENT_COUNT,
};

/* In the order of enum memory_part. */
#define SCHEMA_MEMORY_PARTS(type)                                                                           \
    "heap_live" type ", allocator_free" type ", pool_free" type ", mmap" type ", file" type ", shared" type \
    ", stacks" type ", data" type ", earlier" type ", copy_on_write" type ", memtrack" type ", unexplained" type

extern const char *const schema_tables[]; /* ends with NULL */

/* A table that a recording made by memtrack 0.1.0 lacks. Readers take it to be empty, and a daemon that adds to such a
 * file creates it. */
struct later_table {
    const char *name;
    const char *columns; /* all that follows the name in CREATE TABLE */
};

extern const struct later_table schema_later_tables[]; /* ends with a NULL name */
/* Returns SQLite's result. */
int schema_create_later_tables(struct sqlite3 *database);
/* Whether `table` is one of them, and the file does not have it. */
bool schema_lacks_table(struct sqlite3 *database, const char *table);

extern const char *const schema_statements[STATEMENT_COUNT];
/* Notes the time of a commit. */
extern const char schema_stamp[];
/* Closes the images that a killed daemon left open. */
extern const char schema_after_crash[];
