/* The tables of a recording, and the statements that fill them. docs/reference.md explains each column. */
#pragma once

#include "store/format/database.h"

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
    PUT_STACK_BLOB,
    PUT_COUNTER_SET_BLOB,
    PUT_EVENT_CHUNK,
    PUT_SCAN,
    CLEAR_ROOTS,
    PUT_ROOT,
    CLEAR_SCAN_BLOBS,
    PUT_SCAN_BLOB,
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
    PUT_SNAPSHOT,
    PUT_HOLDER,
    PUT_HOLDER_CONTENT,
    PUT_SHARED_BY,
    PUT_HOLDER_STACK,
    PUT_OBJECT,
    ADD_SNAPSHOT_NOTE,
    PUT_PERIOD,
    CLEAR_PERIODS,
    PUT_DROPPED,
    CLEAR_EVENT_CHUNKS,
    PUT_SURVIVOR_CHUNK,
    CLEAR_SURVIVOR_CHUNK,
    CLEAR_SURVIVORS,
    RAISE_TIMELINE_PEAKS, /* cap/coarsening.c runs the statements from here on in this order */
    THIN_TIMELINE,
    THIN_MEMORY,
    THIN_UNEXPLAINED,
    THIN_RESIDENT,
    THIN_RESIDENT_ENDS,
    THIN_PINS,
    THIN_JEMALLOC,
    STATEMENT_COUNT,
};

/* The columns of the table `memory` that hold its parts, in the order of enum memory_part. */
#define SCHEMA_MEMORY_PARTS(type)                                                                           \
    "heap_live" type ", allocator_free" type ", pool_free" type ", mmap" type ", file" type ", shared" type \
    ", stacks" type ", data" type ", earlier" type ", copy_on_write" type ", memtrack" type ", unexplained" type

/* The table `last_word` has one row, of this many blanks, for write/failure_reason.h to overwrite. The query gives the
 * reason that stands there, if any, with the columns of a warning: process_id, lost and message. */
enum { FAILURE_REASON_SIZE = 400 };
#define SCHEMA_SELECT_FAILURE_REASON \
    "SELECT 0, 1, 'the recording ends early: ' || trim(reason) FROM main.last_word WHERE trim(reason) != ''"

/* Gives an empty database the header and the tables of a recording. */
bool schema_create(const struct database *database, struct error *error);

/* An optional table is one that a recording made by memtrack 0.1.0 lacks. Readers then take it to be empty, and a
 * daemon that adds to such a file creates it. */
bool schema_create_optional_tables(const struct database *database, struct error *error);
/* Whether `table` is optional, and the file does not have it. */
bool schema_lacks_table(const struct database *database, const char *table);
/* Like database_select, for a query of the optional `table`. */
bool schema_select_optional(const struct database *database, const char *table, const char *sql, int64_t parameter,
                            row_reader *read, void *context, struct error *error);

extern const char *const schema_statements[STATEMENT_COUNT];
/* Stores the time of the commit that is about to be made. */
extern const char schema_stamp_commit[];
/* Ends the process images that a killed daemon left open, with a warning for each. */
extern const char schema_close_abandoned[];
