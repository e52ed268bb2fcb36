/* The records in a ring. Each is a whole number of 64-bit words: a header, a stamp, and what its type lists.
 *
 * A stack is sent as a change to the previous stack of the ring: keep its `kept` outermost frames, and add the return
 * addresses that end the record, which come innermost first. */
#pragma once

#include <stdint.h>

enum wire_type {
    WIRE_ALLOCATE = 1, /* address, size, stack */
    WIRE_FREE,         /* address; a stack (see WIRE_WITH_STACK), the caller, or 0 if the block may be the tracer's */
    WIRE_MAP,          /* address, size; a stack, unless an allocator has mapped it for its own blocks */
    /* realloc, mremap and munmap may fail, and once they succeed another thread may get the address at once.
     * So they send a release before the call, and its outcome after. */
    WIRE_RELEASE,       /* as a free; the address is 0 for a range of mappings */
    WIRE_RELEASED,      /* address */
    WIRE_KEPT,          /* address */
    WIRE_UNMAPPED,      /* address, size */
    WIRE_STACK,         /* stack: where the modules in the following WIRE_LOAD records were opened */
    WIRE_WAIT,          /* stack: a thread that runs Python is about to wait there */
    WIRE_THREAD,        /* struct wire_thread: the records that follow in this ring are this thread's */
    WIRE_COMMAND,       /* the arguments, which each end with a NUL */
    WIRE_LOAD,          /* struct wire_module, path */
    WIRE_UNLOAD,        /* start address */
    WIRE_SYNC_REQUEST,  /* number: the thread waits until the daemon has handled all that came before */
    WIRE_LAUNCH,        /* struct wire_launch, path */
    WIRE_LAUNCH_FAILED, /* pid */
    WIRE_EXIT,          /* exit code */
    WIRE_DETACH,        /* 0: the recording ends here, and the process goes on */
    WIRE_PROBLEM,       /* struct wire_problem, detail */
    WIRE_HOOKS,         /* the user's own hooks, one a line; it comes before the first module */
    WIRE_HEAP,          /* wire_heap_kind, name: it takes the next number */
    WIRE_SAMPLED_HEAP,  /* struct wire_sampled_heap: it comes before the heap's first block */
    WIRE_RESERVED,      /* size */
    WIRE_PYTHON_PLACE,  /* struct wire_python_place, function, NUL, file */
    WIRE_MARK,          /* name */
    WIRE_OWN_MEMORY, /* the address of WIRE_OWN_RANGES of struct wire_range, which the tracer has mapped for itself */
    WIRE_PARKED,     /* struct wire_parked: one for each thread, before a WIRE_SCAN */
    WIRE_SCAN,       /* number: the process is ending, none of its threads runs, and it waits for a reply */
    WIRE_SEGMENT,    /* struct wire_segment, path: the mapping that the thread has just made is of shared memory */
    WIRE_FORK,       /* 0 */
    WIRE_PAUSE,      /* 0 */
    WIRE_CHECKS,     /* 0: the user asked for --check; it comes before the first module */
    WIRE_SAMPLING,   /* the mean bytes between samples; it comes before the first allocation */
    WIRE_TIMING, /* the stamps that passed in the latest call of malloc or free, times the calls that it stands for */
    WIRE_STATISTICS, /* struct wire_statistics */
    WIRE_DAMAGE,     /* address of a block, offset in it, stack; the detail is a wire_damage */
    WIRE_HEAP_EVENT, /* two values; the detail is a wire_heap_event, which says what they are */
    WIRE_FAILURE,    /* size, stack: a request for memory failed; the detail is a wire_failure */
    WIRE_TEARDOWN,   /* number: CPython is about to free its modules, and waits for a reply */
};

enum {
    WIRE_MAX_DEPTH = 1024,
    WIRE_MAX_FRAMES = WIRE_MAX_DEPTH + 1,  /* with a marker */
    WIRE_MAX_MERGED = 2 * WIRE_MAX_FRAMES, /* with as many frames of Python again */
    WIRE_PREFIX_WORDS = 2,
    WIRE_MAX_TEXT = 16384,
    WIRE_MAX_RECORD_WORDS = 2100,
    WIRE_MAX_BUILD_ID = 64,
    WIRE_THREAD_NAME_SIZE = 16,
};

/* Sentinels that take the place of a stack's outermost frame. */
enum wire_marker {
    WIRE_FRAME_NONE,    /* the thread's first function had a return address of 0 */
    WIRE_FRAME_CUT,     /* deeper than WIRE_MAX_DEPTH */
    WIRE_FRAME_NO_DATA, /* the frame before has no unwind data */
    WIRE_MARKER_COUNT,
};

/* A frame with this bit is a line of Python. The rest is a hash of what a WIRE_PYTHON_PLACE has said of it. */
#define WIRE_PYTHON_FRAME (UINT64_C(1) << 63)
/* The size of a block that is as large as the memory that its pool took for it. */
#define WIRE_SIZE_OF_BACKING (UINT64_MAX - 1)

#define WIRE_MAX_SAMPLE_BYTES (UINT64_C(1) << 32)

enum { WIRE_HEAP_MALLOC, WIRE_HEAP_MMAP, WIRE_FIRST_NAMED_HEAP, WIRE_MAX_HEAPS = 64 };

/* A WIRE_MAP always belongs to the heap mmap, so its `heap` field holds one of these instead. */
enum wire_mapping { WIRE_MAPPING_ANONYMOUS, WIRE_MAPPING_OF_FILE, WIRE_MAPPING_MOVED /* like the one just unmapped */ };

/* The detail of a call has its wire_form above this many bits. Below, an allocation has the logarithm of the alignment
 * that it asked for, or 0, and a free or a release may have WIRE_WITH_STACK. A free that Python's cycle collector
 * made has WIRE_BY_COLLECTOR. */
enum { WIRE_FORM_SHIFT = 6, WIRE_WITH_STACK = 1, WIRE_BY_COLLECTOR = 2 };

/* No alignment has so large a logarithm, so an allocation's detail can hold these instead, to say what was called. */
enum { WIRE_BY_REALLOC = 62, WIRE_BY_CALLOC = 63 };

/* What an allocator has done or said, other than to allocate or free one block. Arenas are jemalloc's, by index. */
enum wire_heap_event {
    WIRE_EVENT_USABLE_SIZE,    /* address, size: the program was told that it may use this much of the block */
    WIRE_EVENT_RANGE_FREED,    /* address, size: all the blocks in it */
    WIRE_EVENT_BLOCK_ARENA,    /* arena, address: the block that was just allocated lies there */
    WIRE_EVENT_THREAD_ARENA,   /* arena: the thread allocates there from now on */
    WIRE_EVENT_ARENA_RELEASE,  /* arena: its blocks are about to be discarded */
    WIRE_EVENT_ARENA_RELEASED, /* arena, whether they were */
    WIRE_EVENT_UNFOLLOWED,     /* blocks may have been freed, and the tracer cannot tell which */
};

/* A reservation asks for addresses that need no memory yet. */
enum wire_failure { WIRE_FAILED_REQUEST, WIRE_FAILED_RESERVATION };

union wire_header {
    struct {
        uint8_t type;
        uint8_t detail;
        uint16_t words; /* of the whole record */
        uint16_t kept;
        union {
            uint16_t text_size; /* the bytes of text that end the record, which need not end with a NUL */
            struct {
                uint8_t heap;
                uint8_t backed_heap; /* one more than the heap whose allocator made this call, or 0 */
            };
        };
    };
    uint64_t word;
};

struct wire_thread {
    int32_t tid;
    uint32_t known; /* it has introduced itself to this recording before */
    uint64_t self;  /* what pthread_self returns */
    char name[WIRE_THREAD_NAME_SIZE];
};

enum { WIRE_OWN_RANGES = 1280, WIRE_PARKED_REGISTERS = 64 };

struct wire_range {
    uint64_t start;
    uint64_t size; /* 0 if the entry is vacant */
};

/* A thread's state at the moment when the process would have ended. The exiting thread is described as it was when it
 * called exit, since the frames of exit lie over those of returned functions, and expose their stale pointers. */
struct wire_parked {
    int64_t tid;
    uint64_t self;
    uint64_t lowest_used; /* of its stack */
    uint64_t registers[WIRE_PARKED_REGISTERS];
};

enum wire_module_flags {
    WIRE_MODULE_OPENED = 1, /* by the thread's last WIRE_STACK, rather than being there from the start */
    WIRE_MODULE_VDSO = 2,
    WIRE_MODULE_WANTS_PATCHES = 4, /* none of its code has run yet; they come with the next reply */
    WIRE_MODULE_OLD = 8,           /* loaded before an attach, so the file at its path may be another by now */
    WIRE_MODULE_TRACER = 16,       /* its frames are left out of stacks */
};

struct wire_module {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    uint64_t device; /* of the file at the module's path, as it was loaded; all 0 if that is not known */
    uint64_t inode;
    uint64_t size;
    uint64_t modified_ns;
    uint32_t flags;
    uint32_t build_id_size;
    uint8_t build_id[WIRE_MAX_BUILD_ID];
};

/* What the environment of a new program means for its recording. */
enum wire_inheritance {
    WIRE_INHERITS_NOTHING,
    WIRE_INHERITS_TRACER,
    WIRE_INHERITS_OTHER_DAEMON,
    /* In these two cases, the tracer has been taken out of the environment. */
    WIRE_INHERITS_SANDBOX,
    WIRE_INHERITS_NO_FILE,
};

/* Process `pid` is about to exec, or has been spawned. It is 0 for a shell that libc starts. */
struct wire_launch {
    int32_t pid;
    uint32_t inheritance;
};

/* jemalloc's own figures, in bytes: allocated, active, metadata, resident and retained. */
enum { WIRE_STATISTIC_COUNT = 5 };

struct wire_statistics {
    uint64_t bytes[WIRE_STATISTIC_COUNT];
};

struct wire_sampled_heap {
    uint64_t heap;
    uint64_t sample_bytes; /* the mean gap between samples */
};

/* The path of a segment of shared memory begins with one of these. */
#define WIRE_SHM_FOLDER "/dev/shm/"
#define WIRE_MEMFD_PREFIX "/memfd:"

struct wire_segment {
    uint64_t address;
    uint64_t device;
    uint64_t inode;
    int32_t descriptor;
    uint32_t is_empty; /* it has no pages yet */
};

struct wire_python_place {
    uint64_t frame;
    uint64_t line;
};

enum wire_problem_kind {
    WIRE_PROBLEM_LOADER_LOCK_LOST,
    WIRE_PROBLEM_NO_UNWINDER, /* the detail is the file that could not be loaded */
    WIRE_PROBLEM_CHILD_LOST,  /* a forked child could not connect */
    WIRE_PROBLEM_MODULE_LOST, /* no memory to follow a module */
    WIRE_PROBLEM_NO_REPLY,    /* modules were loaded without their patches */
    WIRE_PROBLEM_NAMESPACE,   /* dlmopen made one */
    WIRE_PROBLEM_PYTHON,      /* the detail says which interpreter cannot be read */
    WIRE_PROBLEM_PYTHON_JIT,
    WIRE_PROBLEM_PYTHON_UNHOOKED, /* the sample of objects has ended */
    WIRE_PROBLEM_MANY_HEAPS,
    WIRE_PROBLEM_LONG_NAME, /* the detail is what was kept of a name given to memtrack.h */
    WIRE_PROBLEM_SANDBOX,   /* recording goes on under a seccomp filter; `error_number` forbids using ptrace */
    /* For these three, the detail says why. */
    WIRE_PROBLEM_NO_SCAN,
    WIRE_PROBLEM_NOT_TRACED,    /* the recording ends here, and the process goes on */
    WIRE_PROBLEM_STEPPED_ASIDE, /* the recording ends here too, because of a sandbox */
    /* From here on, the detail is a function and `error_number` is a wire_refusal. */
    WIRE_PROBLEM_UNPATCHED,
    WIRE_PROBLEM_UNPATCHED_IN_POOL,
    WIRE_PROBLEM_UNPATCHED_BUT_EXPORTED,
    WIRE_PROBLEM_KINDS,
};

struct wire_problem {
    uint32_t kind;
    int32_t error_number;
    uint64_t address; /* in the module concerned, or 0 */
};

_Static_assert(sizeof(union wire_header) == 8, "a header is one word");
_Static_assert(sizeof(struct wire_thread) == 32, "records are whole words");
_Static_assert(sizeof(struct wire_module) == 128, "records are whole words");
_Static_assert(sizeof(struct wire_launch) == 8, "records are whole words");
_Static_assert(sizeof(struct wire_problem) == 16, "records are whole words");
_Static_assert(WIRE_PREFIX_WORDS + (sizeof(struct wire_module) + WIRE_MAX_TEXT) / 8 <= WIRE_MAX_RECORD_WORDS,
               "the largest record is within the limit");
_Static_assert(2 * WIRE_PREFIX_WORDS + WIRE_MAX_MERGED <= WIRE_MAX_RECORD_WORDS, "and so is the deepest stack");
