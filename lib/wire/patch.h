/* Entry patches. A jump is written over a function's first instructions, which move to a trampoline.
 * They are decoded outside the traced process; this is the plan that the tracer gets for one function. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum wire_action {
    WIRE_ACTION_ALLOCATE,
    WIRE_ACTION_REALLOCATE,
    WIRE_ACTION_FREE,
    WIRE_ACTION_MEASURE,  /* returns how much of a block may be used */
    WIRE_ACTION_INTERNAL, /* what it allocates and frees is the allocator's own bookkeeping */
    /* These have the arguments of mi_heap_destroy, mi_subproc_destroy, mallctl and mallctlbymib. */
    WIRE_ACTION_DESTROY_HEAP,
    WIRE_ACTION_DESTROY_HEAPS,
    WIRE_ACTION_CONTROL,
    WIRE_ACTION_CONTROL_BY_MIB,
    /* These have the arguments of libc's functions. */
    WIRE_ACTION_MAP,
    WIRE_ACTION_UNMAP,
    WIRE_ACTION_REMAP,
    WIRE_ACTION_EXECVE,
    WIRE_ACTION_EXECVEAT,
    WIRE_ACTION_FEXECVE,
    WIRE_ACTION_MLOCKALL,
    WIRE_ACTION_PRCTL,
    WIRE_ACTION_SYSCALL,
    WIRE_ACTION_EXIT,
    WIRE_ACTION_ABORT,
    WIRE_ACTIONS,
};

/* Whether the action is that of an allocator's function, as opposed to one of the system's. */
static inline bool wire_action_has_heap(enum wire_action action)
{
    return action < WIRE_ACTION_MAP;
}

static inline bool wire_action_allocates(enum wire_action action)
{
    return action == WIRE_ACTION_ALLOCATE || action == WIRE_ACTION_REALLOCATE;
}

/* Whether the function execs, restricts or ends the process, as opposed to managing memory. */
static inline bool wire_action_affects_process(enum wire_action action)
{
    return action >= WIRE_ACTION_EXECVE;
}

enum { WIRE_REGISTER_ARGUMENTS = 6, WIRE_STACK_ARGUMENTS = 8 };

/* Where a call passes a value. `argument` and `field` count from 1. */
struct wire_operand {
    uint8_t argument; /* 0 if the call has no such value */
    uint8_t field;    /* which of the words that the argument points to; 0 for the argument itself */
    uint8_t is_int;   /* only its lower 32 bits mean anything */
};

enum wire_result {
    WIRE_RESULT_PLAIN,
    WIRE_RESULT_STRING,  /* the block's size is that of the string in it */
    WIRE_RESULT_BACKING, /* see WIRE_SIZE_OF_BACKING */
    WIRE_RESULT_MEASURE, /* the first helper tells the block's size */
    WIRE_RESULT_PAIR,    /* the block and its usable size come back in two registers */
    WIRE_RESULT_SIZE,    /* the block stays in place, and its size comes back; too small a one is a failure */
    WIRE_RESULT_FREES,   /* the old block is freed even if there is no new one */
    WIRE_RESULTS,
};

/* The operators of the C++ runtime are told from malloc only under --check. */
enum wire_form { WIRE_FORM_MALLOC, WIRE_FORM_NEW, WIRE_FORM_ARRAY };

struct wire_signature {
    uint8_t action;
    uint8_t result;
    struct wire_operand block;  /* the block that is freed or reallocated */
    struct wire_operand stored; /* the new block, unless it is returned */
    struct wire_operand size;
    struct wire_operand count;
    struct wire_operand alignment;
    struct wire_operand usable_size;   /* where the function stores how much of the new block may be used */
    struct wire_operand own_buffer;    /* if not NULL, the function fills this buffer and allocates nothing */
    struct wire_operand mallocx_flags; /* these may choose an arena of jemalloc */
    uint8_t has_status;                /* `stored` holds a block only if the function returns 0 */
    uint8_t form;
};

enum wire_heap_kind {
    WIRE_KIND_MALLOC,    /* the program's malloc */
    WIRE_KIND_ALLOCATOR, /* another general allocator; its mappings are not blocks of the heap mmap */
    WIRE_KIND_POOL,      /* its backing is made of blocks of other heaps */
    WIRE_KIND_DECLARED,  /* a pool that reports through memtrack.h */
    WIRE_KINDS,
};

/* Why a function is not patched. */
enum wire_refusal {
    WIRE_REFUSAL_NONE,
    WIRE_REFUSAL_TOO_SHORT,
    WIRE_REFUSAL_IMMOVABLE,
    WIRE_REFUSAL_JUMPED_INTO,
    WIRE_REFUSAL_PARTNER, /* its module's free cannot be patched, so its blocks would all look leaked */
    /* The tracer finds these, when it builds the patch. */
    WIRE_REFUSAL_CHANGED,
    WIRE_REFUSAL_NO_ROOM,
    WIRE_REFUSAL_PROTECTED,
    WIRE_REFUSALS,
};

enum {
    WIRE_JUMP_SIZE = 5,
    WIRE_MAX_MOVED = 20, /* four bytes, and then the longest instruction */
    WIRE_MAX_CODE = 64,
    WIRE_MAX_FIXUPS = 6,
    WIRE_MAX_HELPERS = 2,
    WIRE_NAME_SIZE = 64,
    WIRE_HEAP_NAME_SIZE = 48,
    WIRE_NOT_AN_INSTRUCTION = 0xff,
};

/* A 32-bit displacement in `code`, which counts from `next` and must reach the function's entry plus `target`. */
struct wire_fixup {
    int64_t target;
    uint32_t position;
    uint32_t next;
};

struct wire_patch {
    uint64_t entry;
    int64_t helpers[WIRE_MAX_HELPERS]; /* functions that the hook calls, counted from `entry`; 0 for a missing one */
    uint32_t request;                  /* the WIRE_SYNC_REQUEST that this replies to */
    struct wire_signature signature;
    uint8_t refusal;
    /* The hook must pass on every register and the stack, in both directions: the function's whole signature is not
     * known, or its compiler saw its callers and let them keep values in any register that it does not touch. */
    uint8_t needs_care;
    /* The function belongs to an allocator that the built-in rules name. So its pointers can be trusted, it takes no
     * vectors, and it calls other modules, which means that no caller keeps a vector in a register across it. */
    uint8_t is_known;
    uint8_t is_exported;    /* by a shared library, so its callers keep to the calling convention */
    uint8_t in_own_library; /* its module is the allocator alone, so calls from there are bookkeeping */
    uint8_t heap_kind;
    uint8_t moved_size;
    uint8_t code_size;
    uint8_t fixup_count;
    uint8_t moved_to[WIRE_JUMP_SIZE + 1]; /* where in `code` the instruction at each offset went */
    uint8_t moved[WIRE_MAX_MOVED + 3];
    uint8_t code[WIRE_MAX_CODE]; /* the moved instructions, and the jump back */
    struct wire_fixup fixups[WIRE_MAX_FIXUPS];
    char name[WIRE_NAME_SIZE];
    char heap[WIRE_HEAP_NAME_SIZE];
    /* Set by the tracer once the patch is built. */
    uint64_t trampoline;
    uint8_t jump[sizeof(uint64_t)];
};

_Static_assert(sizeof(struct wire_patch) == 384, "a patch has one layout on both sides");
