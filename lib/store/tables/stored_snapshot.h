/* A snapshot as the file holds it: its holders, and its blocks by type. It has names and sizes, and none of the
 * program's data. A process may have many snapshots. */
#pragma once

#include "base/interner.h"
#include "store/batch.h"
#include "store/recording.h"

enum snapshot_reason {
    SNAPSHOT_REQUESTED,
    SNAPSHOT_GROWTH,
    SNAPSHOT_TEARDOWN, /* the program had ended, and CPython was about to tear down */
    SNAPSHOT_DETACH,
    SNAPSHOT_LIMIT,
    SNAPSHOT_REASONS
};

extern const char *const snapshot_reason_names[SNAPSHOT_REASONS];

struct snapshot_row {
    uint32_t process_id;
    uint32_t number; /* from 1 within the process, in the order of time */
    int64_t ms;      /* when it began */
    enum snapshot_reason reason;
    bool is_tearing_down; /* CPython had begun to tear down, so holders are missing */
    bool was_still;       /* the process stood still for the whole read, or it is a core file */
    int64_t held_ms;      /* how long the process stood still in all */
    int64_t took_ms;
    uint64_t blocks;

    /* These count resident anonymous memory, without the tracer's. */
    uint64_t anonymous_bytes;
    uint64_t understood_bytes; /* in allocators that were walked, in stacks and in modules' data */
    uint64_t live_bytes;       /* the part of that which is in live blocks */
    uint64_t free_bytes;       /* the part that is those allocators' free space and own records */
    /* The same two, for the memory that `rss` calls earlier. Without a recording, that is all of it. */
    uint64_t earlier_live_bytes;
    uint64_t earlier_free_bytes;

    const char *notes; /* what was missed, one sentence on each line; or NULL */
};

/* A row of `objects`, or of a holder's contents. */
struct type_row {
    const char *type;
    const char *type_module; /* NULL unless it is a Python type */
    uint64_t count;
    uint64_t bytes;
};

/* How much of what a holder retains was allocated by one recorded stack. It is an estimate if the heap is sampled. */
struct holder_stack_row {
    uint32_t stack_id;
    uint8_t heap; /* the heap's number */
    uint64_t blocks;
    uint64_t bytes;
};

enum holder_kind { HOLDER_REACHABLE, HOLDER_GARBAGE, HOLDER_LOST, HOLDER_KINDS };

extern const char *const holder_kind_names[HOLDER_KINDS];

/* The paths of holders that are no one variable. Reports know them by these words, which the file has. */
#define HOLDER_CODE_PATH "modules, classes and functions" /* the sum of all that importing modules has made */
#define HOLDER_UNKNOWN_PATH "no holder found"
#define HOLDER_SMALL_PATH "small variables"
#define HOLDER_NATIVE_PATH "state of native libraries"
#define HOLDER_LIBRARY_PATH "a native library"
#define HOLDER_THREAD_PATH "a running thread"
/* The same, for parts of a path. */
#define HOLDER_INTERPRETER_WORDS "the interpreter's state"
#define HOLDER_UNKNOWN_WORDS "with no known holder"
#define HOLDER_STACK_WORDS "thread's stack"
#define HOLDER_KEEPER_WORDS "(kept by "

/* Holders form a forest. The outermost ones are the answer, and no block is charged to two of them. Those inside break
 * a holder down, level by level. */
struct holder_row {
    uint32_t parent; /* a holder's number is its index plus one, and is higher than its parent's; 0 if outermost */
    const char *path;
    const char *type; /* this and the next are NULL for a group of blocks, such as garbage */
    const char *type_module;
    enum holder_kind kind;
    uint64_t retained_bytes;
    uint64_t resident_bytes; /* less, if large blocks have pages that were never touched */
    uint64_t blocks;
    VECTOR(struct type_row) contents;       /* the largest types, by bytes */
    VECTOR(const char *) shared_by;         /* if several holders keep it and none alone, their paths */
    VECTOR(struct holder_stack_row) stacks; /* the largest first; only an outermost holder of a recording has any */
};

/* All zeros is empty. */
struct stored_snapshot {
    struct snapshot_row row;
    VECTOR(struct holder_row) holders;
    VECTOR(struct type_row) objects;
    struct interner texts; /* owns every text in the rows */
};

/* Returns a copy that lasts as long as the snapshot. NULL stays NULL. */
static inline const char *stored_snapshot_keep(struct stored_snapshot *snapshot, const char *text)
{
    return interner_text(&snapshot->texts, interner_add_text(&snapshot->texts, text));
}

void stored_snapshot_deinit(struct stored_snapshot *snapshot);

/* `heap_names` is indexed by the heaps' numbers, and may be NULL if no holder has stacks. */
void batch_put_snapshot(struct batch *batch, const struct stored_snapshot *snapshot, const char *const *heap_names);

struct snapshot_rows {
    VECTOR(struct snapshot_row);
};

/* Adds the rows of a process's snapshots, in the order of time. Their notes last as long as the recording. */
bool snapshot_rows_load(struct snapshot_rows *rows, struct recording *recording, const struct process *process,
                        struct error *error);
/* Loads all of the snapshot that one of those rows describes, with its objects from the largest down. Parents and heaps
 * are checked, and stack ids are not. It needs stored_snapshot_deinit even after a failure. */
bool stored_snapshot_load(struct stored_snapshot *snapshot, struct recording *recording, const struct snapshot_row *row,
                          struct error *error);
