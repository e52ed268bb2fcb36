/* What the records of one process image mean. All of this belongs to that image's thread. */
#pragma once

#include "daemon/accounts/accounts.h"
#include "daemon/accounts/collections.h"
#include "daemon/accounts/segments.h"
#include "daemon/decode/failures.h"
#include "daemon/decode/launches.h"
#include "daemon/decode/misuse.h"
#include "daemon/decode/queue.h"
#include "daemon/decode/source.h"
#include "daemon/decode/worker_calls.h"
#include "daemon/symbols/planner.h"
#include "inject/hold.h"
#include "process/timebase.h"

/* What all the images of a recording share. */
struct services {
    struct stack_table *stack_table;
    struct planner *planner;
    struct writer *writer;
    struct launches *launches;
};

struct known_thread {
    int32_t tid;
    uint64_t self;
    int64_t started_ms;
    int64_t ended_ms;
    char name[WIRE_THREAD_NAME_SIZE];
    struct release
        releases[HEAP_COUNT + 2]; /* those that it has begun: in each of the first heaps, and in nested others */
    bool is_moving_block;         /* it is inside realloc, so what the block points to is in no block that we know */
    bool unmapped_file;
    uint32_t loader_stack_id; /* of its latest dlopen */
};

/* An exec that the image began and did not come back from. */
struct own_exec {
    char *path; /* NULL if there is none */
    const char *obstacle;
    int64_t ms;
};

/* What a process has sent on its way out. */
struct exit_scan {
    uint64_t request; /* 0 unless it waits for a scan */
    VECTOR(struct held_thread) threads;
};

struct ingest {
    struct services services;
    struct source *source;
    struct process_row process;
    int32_t own_pid;                /* as the process sees it */
    const struct credentials *user; /* as whom the files that it names are opened; NULL for ourselves */
    bool attached;
    bool detached;
    char *command;
    struct batch rows; /* for the next save */

    struct timebase timebase;
    uint64_t end_of_ms; /* the stamp from which the accounts's time is out of date */
    struct queue queue;
    struct accounts accounts;
    struct misuse misuse;
    struct collections collections;
    struct segments segments;
    struct failures failures;
    VECTOR(struct known_thread) threads; /* by number less one */
    uint32_t early_counter_sets;         /* how many there were while it had few threads */
    struct map thread_numbers;           /* by tid */

    VECTOR(uint32_t) living_threads; /* their numbers */
    uint64_t own_memory;             /* see WIRE_OWN_MEMORY */
    struct exit_scan exit_scan;
    bool has_unseen_blocks;       /* it has paused */
    bool must_not_be_stopped;     /* its seccomp filter might kill it for resuming a system call */
    uint32_t allocator_binary_id; /* of the module that serves malloc, unless that is libc */
    bool allocator_is_program;
    bool has_python;
    bool has_forked;
    struct own_exec exec;
    int32_t exit_code;
    struct interner warnings;
    bool has_lost;
    struct rule_set *rule_set;
    uint32_t *hook_matches; /* by rule */
    uint64_t events_at_mark;
    struct patch_list patches; /* for the next reply */
    bool replied_with_patches;
    struct process_maps maps; /* as they were at the attach */
    struct address_space space;
    struct worker_calls worker_calls;
};

/* Handles the records stamped up to `horizon`. Returns false at one that makes no sense. */
bool ingest_rings(struct ingest *ingest, struct rings *rings, uint64_t horizon);

/* The records that are rare. `body` is what follows the stamp. */
bool ingest_note(struct ingest *ingest, struct ring *ring, union wire_header header, struct cursor body);
/* Only the first call counts. */
void ingest_hooks(struct ingest *ingest, const char *hooks);
void ingest_load(struct ingest *ingest, const struct ring *ring, const struct wire_module *module, const char *path);
void ingest_reply(struct ingest *ingest, uint32_t request);
bool ingest_problem(struct ingest *ingest, const struct wire_problem *problem, const char *detail);

/* Picks up the names that threads were given after they introduced themselves, and which have ended. */
void ingest_review_threads(struct ingest *ingest, const struct rings *rings);

/* Each text is given once. */
void ingest_warn(struct ingest *ingest, bool lost, const char *format, ...) __attribute__((format(printf, 3, 4)));
