/* The result of a process's leak scan as the file holds it: a verdict for each block, and what holds the block. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

/* The first four mean what they do in Valgrind's Memcheck. Only those are stored; the analysis adds the others. */
enum verdict {
    VERDICT_LOST,
    VERDICT_INDIRECT,
    VERDICT_POSSIBLE,
    VERDICT_REACHABLE,
    VERDICT_GROWING,
    VERDICT_UNSCANNED,
    VERDICTS
};

extern const char *const verdict_names[VERDICTS];

/* The columns of a blob of scanned blocks. */
enum { SCAN_VERDICTS, SCAN_HOLDERS, SCAN_COUNTER_SETS, SCAN_SIZES, SCAN_TIMES, SCAN_COLUMNS };

/* Blocks are numbered from 1, and each comes after the one that holds it. */
struct scanned_block {
    uint64_t size;
    int64_t allocated_ms;
    uint32_t counter_set;
    uint32_t holder; /* the number of a block or a root; 0 if nothing holds it */
    uint8_t verdict;
    bool held_by_root;
};

enum root_kind {
    ROOT_GLOBAL,
    ROOT_STACK,
    ROOT_REGISTERS,
    ROOT_TLS,
    ROOT_MAPPING,
    ROOT_EARLIER,
    ROOT_ANONYMOUS,
    ROOT_POOL,
    ROOT_KERNEL,
    ROOT_KINDS
};

extern const char *const root_names[ROOT_KINDS];

/* A place outside the heap that points to a block. Roots are numbered from 1. Fields that do not apply are 0. */
struct root_row {
    enum root_kind kind;
    uint32_t binary_id;
    uint32_t address_id; /* names a global; only those that hold the most memory have one */
    int32_t tid;
    uint32_t stack_id; /* for a mapping, the stack that mapped it */
    uint64_t start;
};

/* The warning for a scan that has failed begins with this. */
#define SCAN_FAILURE "its memory could not be scanned for lost blocks: "

/* Only a process's latest scan is kept. */
struct scan_row {
    uint32_t process_id;
    int64_t ms;
    bool at_exit;
    int64_t held_ms; /* how long the process stood still */
    int64_t took_ms;
};

void batch_put_scan(struct batch *batch, const struct scan_row *scan);
/* These follow the scan's row. Blobs are numbered from 0. */
void batch_put_root(struct batch *batch, uint32_t process_id, uint32_t number, const struct root_row *root);
void batch_put_scan_blob(struct batch *batch, uint32_t process_id, size_t number, const struct scanned_block *blocks,
                         size_t count);

/* All zeros is empty. Holders are checked, but not counter sets, nor the ids in roots. */
struct stored_scan {
    bool exists;
    struct scan_row row;
    VECTOR(struct scanned_block) blocks;
    VECTOR(struct root_row) roots;
};

bool stored_scan_load(struct stored_scan *scan, struct recording *recording, const struct process *process,
                      struct error *error);
void stored_scan_deinit(struct stored_scan *scan);
