/* What a recording holds, as the daemon writes it and readers load it. docs/reference.md describes the file.
 *
 * Times are milliseconds since the recording began. Ids start at 1, and 0 means none. */
#pragma once

#include "store/heap.h"

enum {
    STORE_UNKNOWN = -1,           /* stands for an unknown time, exit code, signal, rank or size; NULL in SQL */
    SHORT_LIVED_MS = 10,          /* a block is short-lived if freed_ms - allocated_ms is less than this */
    COUNTER_SETS_PER_BLOB = 2048, /* in each row of the table `tally_pages` */
    SIZE_CLASSES = 65,
};

enum process_origin {
    STARTED_BY_EXEC,
    STARTED_BY_FORK,
    STARTED_BY_ATTACH,
    STARTED_BY_SNAPSHOT, /* it was never traced: it has one snapshot and one sample of its RSS, and no allocations */
    PROCESS_ORIGINS,
};
enum process_ending {
    NOT_ENDED, /* it is being recorded */
    ENDED_BY_EXIT,
    ENDED_BY_EXEC,
    ENDED_BY_DETACH, /* it ran on unrecorded */
    PROCESS_ENDINGS,
};

/* The names that the file and the reports use. NOT_ENDED is stored as NULL. */
static const char *const process_origin_names[PROCESS_ORIGINS] = {"exec", "fork", "attach", "snapshot"};
static const char *const process_ending_names[PROCESS_ENDINGS] = {NULL, "exit", "exec", "detach"};

/* One process image: a pid from its start, fork or exec to its exit or next exec. */
struct process_row {
    uint32_t id;
    int32_t pid;
    int32_t parent_pid;
    enum process_origin origin;
    const char *command; /* the arguments, joined by spaces */
    int64_t started_ms;
    int64_t ended_ms; /* unknown while it is being recorded */
    enum process_ending ending;
    int32_t exit_code;
    int32_t signal;
    uint64_t events;       /* how many events the counters include; readers ignore later ones */
    const char *host;      /* NULL if unknown */
    int32_t rank;          /* in a parallel job; may be unknown */
    uint64_t sample_bytes; /* the mean bytes between samples under --sample, which makes estimates; or 0 */
};

struct heap_row {
    uint32_t process_id;
    uint32_t number;
    const char *name;
    enum heap_kind kind;
    struct heap_traits traits;
    uint64_t allocs;
    uint64_t frees;
    uint64_t bytes;
    uint64_t live_blocks;
    uint64_t live_bytes;
    uint64_t earlier_frees; /* frees of blocks from before this image was recorded, such as inherited ones */
    uint64_t peak_blocks;
    uint64_t peak_bytes;
    int64_t peak_ms;
    uint64_t peak_epoch;    /* goes up by one at each new peak; see struct counter_set */
    int64_t reserved_bytes; /* what a named heap has taken from others or from the kernel; may be unknown */
    int64_t peak_reserved_bytes;
    uint64_t sample_bytes; /* the mean bytes between samples if its figures are estimates, or 0 if they are exact */
};

/* `name` may be NULL. Two heaps can share a name: a pool "malloc" becomes "malloc-pool", which may be taken. */
static inline bool heap_has_name(const struct heap_row *heap, const char *name)
{
    return heap->name == name || (name && strcmp(heap->name, name) == 0);
}

struct thread_row {
    uint32_t process_id;
    uint32_t number; /* from 1 within the process; a tid can be reused, a number cannot */
    int32_t tid;
    const char *name;
    int64_t started_ms; /* when it first called the allocator */
    int64_t ended_ms;   /* when the daemon saw that it was gone; unknown if it lasted as long as its process */
};

/* A file of code. Processes that map the same file share one, so their stacks are shared too. */
struct binary_row {
    uint32_t id;
    const char *name; /* the last part of the path */
    const char *path;
    const char *build_id; /* in hexadecimal, or NULL */
    const char *identity; /* how the daemon knows the file again; readers do not load it */
};

/* One load of a binary into a process. */
struct module_row {
    uint32_t process_id;
    uint32_t number;
    uint32_t binary_id;
    uint64_t start;
    uint64_t end;
    int64_t loaded_ms;
    int64_t unloaded_ms;
    uint32_t stack_id; /* the stack of the dlopen that loaded it; 0 if it was there when recording began */
};

struct warning_row {
    uint32_t process_id; /* 0 for the whole recording */
    bool lost;           /* records are missing, so the recording is not complete */
    const char *message;
};

/* One function that a --hook names. */
struct hook_row {
    uint32_t process_id;
    const char *heap;
    const char *function;
    uint32_t matches; /* how many functions of that name were found */
};

/* A moment that the user has named. */
struct mark_row {
    const char *name;
    int64_t ms;
    uint32_t process_id; /* the process that made the mark; 0 if `memtrack mark` did */
};

/* One sample of a heap's totals. */
struct timeline_row {
    uint32_t process_id;
    const char *heap;
    int64_t ms;
    uint64_t live_blocks;
    uint64_t live_bytes;
    uint64_t peak_bytes; /* the most since the previous row */
    uint64_t allocs;
    uint64_t bytes;
    int64_t reserved_bytes;
};

/* The totals of the stacks that share an owner frame. The heaviest stack is the one that allocated most bytes. */
struct site_row {
    uint32_t process_id;
    const char *heap;
    const char *module;
    const char *module_path;
    const char *function;
    const char *file;
    uint32_t line;     /* 0 if unknown */
    uint64_t offset;   /* the owner frame's offset in the heaviest stack */
    uint32_t stack_id; /* the heaviest stack */
    uint64_t allocs;
    uint64_t bytes;
    uint64_t live_blocks;
    uint64_t live_bytes;
};

/* Stacks form one tree. A stack's id is its innermost node, and a parent's id is always lower than its child's. */
struct stack_node {
    uint32_t parent; /* the caller; 0 at the outermost frame */
    uint32_t address_id;
};

/* A place in code. A marker such as "[stack cut]" is an address with a name and no binary. */
struct address_row {
    uint32_t id;
    uint32_t binary_id;
    uint64_t offset; /* where the last byte of the call instruction is in the binary, as addr2line takes it */
    bool python;     /* a line of Python, which has names and no binary */
};

/* One of the source frames at an address: inlined functions first, and the function that holds them last. */
struct symbol_row {
    uint32_t address_id;
    uint32_t level;
    uint32_t function_id; /* ids of strings */
    uint32_t file_id;
    uint32_t line;
    bool inlined;
};

/* Which function of the allocator was called. It is in no stack, since a stack begins with its caller. */
enum allocation_function {
    FUNCTION_MALLOC,
    FUNCTION_CALLOC,
    FUNCTION_REALLOC,
    FUNCTION_ALIGNED, /* posix_memalign, aligned_alloc and the like */
    FUNCTION_NEW,
    FUNCTION_NEW_ARRAY,
    FUNCTION_UNKNOWN, /* in a recording that memtrack 0.1.0 made */
};

enum { FUNCTION_BITS = 3 };

struct counter_set_key {
    uint32_t stack_id;
    uint32_t thread; /* the number of the thread that allocated */
    uint8_t heap;
    uint8_t size_class;
    uint8_t pool;                     /* the heap that took these blocks to cut them up, or 0 */
    bool of_file : 1;                 /* the blocks are mappings of files */
    uint8_t function : FUNCTION_BITS; /* an allocation_function, for the heap malloc */
};

/* The counters of all the blocks of a process that share a key. Sets are numbered from 0 within a process.
 *
 * While `peak_epoch` differs from the heap's, the counter set has not changed since the heap's peak, so its share of
 * the peak is its live figures. The daemon saves that share just before the first change. Readers get it filled in. */
struct counter_set {
    struct counter_set_key key;
    uint32_t trace; /* not stored: the daemon's note of the set's state when the last period ended */
    uint64_t allocs;
    uint64_t bytes;
    uint64_t short_lived;
    uint64_t nanoseconds; /* the time in malloc and free, as estimated from a sample of the calls */
    uint64_t live_blocks;
    uint64_t live_bytes;
    uint64_t floor; /* not stored: the least `live_bytes` in the current period */
    uint64_t peak_blocks;
    uint64_t peak_bytes;
    uint64_t peak_epoch;
};

/* Class N holds the sizes above 2^(N-1) up to 2^N; class 0 holds 0 and 1. */
static inline uint8_t size_class_of(uint64_t size)
{
    return size <= 1 ? 0 : (uint8_t)(64 - __builtin_clzll(size - 1));
}
