/* The way from a patched function into the hooks. The CPU's entry code has saved the registers, and the function's
 * signature says what they mean. */
#include <string.h>

#include "tracer/cpu.h"
#include "tracer/hooks/bulk_free.h"
#include "tracer/hooks/failures.h"
#include "tracer/hooks/hook.h"
#include "tracer/modules/allocator_code.h"
#include "tracer/process/process_exit.h"
#include "tracer/process/watched_call.h"

/* Passes on the stack arguments too. A fiber's stack may end right above its first frame, so they may be unreadable. */
static uintptr_t forward_carefully(struct saved_call *saved)
{
    uintptr_t start = (uintptr_t)saved->stack_arguments;
    uintptr_t next_page = ((start - 1) | (SMALLEST_PAGE - 1)) + 1;
    uintptr_t copy[WIRE_STACK_ARGUMENTS] = {0};

    if (LIKELY(next_page - start >= sizeof copy) || system_can_read(next_page)) {
        patched_call_forward(saved, saved->stack_arguments);
    } else {
        memcpy(copy, saved->stack_arguments, next_page - start);
        patched_call_forward(saved, copy);
    }
    return saved->result;
}

ALWAYS_INLINE uintptr_t forward(struct saved_call *saved)
{
    const uintptr_t *arguments = saved->arguments;

    if (saved->function->needs_care)
        return forward_carefully(saved);
    return saved->function->original(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                                     arguments[5]);
}

ALWAYS_INLINE uintptr_t read_argument(const struct saved_call *saved, struct wire_operand operand)
{
    if (LIKELY(operand.argument <= WIRE_REGISTER_ARGUMENTS))
        return operand.argument ? saved->arguments[operand.argument - 1] : 0;
    return saved->stack_arguments[operand.argument - WIRE_REGISTER_ARGUMENTS - 1];
}

/* A user's hook may be wrong about what is a pointer. */
static uintptr_t read_field(const struct patched_function *function, uintptr_t pointer, struct wire_operand operand)
{
    const uintptr_t *word = (const uintptr_t *)pointer + operand.field - 1;

    return pointer && (function->trusts_pointers || system_can_read((uintptr_t)word)) ? *word : 0;
}

ALWAYS_INLINE uintptr_t read_operand(const struct saved_call *saved, struct wire_operand operand)
{
    uintptr_t value = read_argument(saved, operand);

    if (UNLIKELY(operand.field))
        value = read_field(saved->function, value, operand);
    return UNLIKELY(operand.is_int) ? (uint32_t)value : value;
}

/* mimalloc allocates and frees its own structures through its public functions. Those calls are not recorded. */
ALWAYS_INLINE bool is_bookkeeping(const struct saved_call *saved, const struct call *call)
{
    return UNLIKELY(range_contains(saved->function->own_library, call->caller));
}

/* libc calls free by its exported name for the blocks that it gets from malloc. It makes a direct call only to empty
 * the cache of an ending thread, whose blocks the program has already freed. */
ALWAYS_INLINE void dispatch_free(struct saved_call *saved, struct call *call)
{
    const void *block = (const void *)read_operand(saved, saved->function->signature.block);

    if (!block || is_bookkeeping(saved, call) ||
        (range_contains(allocator_code_libc, call->caller) &&
         cpu_is_direct_call(call->caller, saved->function->entry)) ||
        !hook_begin(call, block)) {
        forward(saved);
        return;
    }
    hook_freeing(call, block);
    forward(saved);
    hook_freed(call);
}

/* What libc maps outside malloc, such as the stacks of threads, is not recorded as the program's. */
static uintptr_t dispatch_mapping(struct saved_call *saved, struct call *call)
{
    enum wire_action action = saved->function->signature.action;
    bool in_malloc = thread_locals.allocator_frame && thread_locals.allocator_heap == WIRE_HEAP_MALLOC;
    bool by_libc =
        range_contains(allocator_code_libc, call->caller) || range_contains(module_list_libpthread, call->caller);
    uintptr_t arguments[WIRE_REGISTER_ARGUMENTS];

    memcpy(arguments, saved->arguments, sizeof arguments);
    call->heap = WIRE_HEAP_MMAP;
    if ((action != WIRE_ACTION_UNMAP && !in_malloc && by_libc) || !hook_begin(call, NULL))
        return forward(saved);
    if (action == WIRE_ACTION_MAP)
        return (uintptr_t)hook_mapped(call, (void *)forward(saved), arguments[1], (int)arguments[2], (int)arguments[3],
                                      (int)arguments[4]);
    hook_releasing(call, NULL);
    if (action == WIRE_ACTION_UNMAP)
        return (uintptr_t)hook_unmapped(call, (int)forward(saved), (void *)arguments[0], arguments[1]);
    return (uintptr_t)hook_remapped(call, (void *)arguments[0], arguments[1], (void *)forward(saved), arguments[2],
                                    (int)arguments[3]);
}

static uintptr_t dispatch_watched(const struct saved_call *saved, struct call *origin)
{
    static const long numbers[WIRE_ACTIONS] = {[WIRE_ACTION_EXECVE] = SYS_execve,
                                               [WIRE_ACTION_EXECVEAT] = SYS_execveat,
                                               [WIRE_ACTION_FEXECVE] = WATCHED_FEXECVE,
                                               [WIRE_ACTION_MLOCKALL] = SYS_mlockall,
                                               [WIRE_ACTION_PRCTL] = SYS_prctl};
    enum wire_action action = saved->function->signature.action;
    bool takes_number = action == WIRE_ACTION_SYSCALL;
    struct libc_call call = {.number = takes_number ? (long)saved->arguments[0] : numbers[action],
                             .function = saved->function->original,
                             .takes_number = takes_number};

    memcpy(call.arguments, saved->arguments + takes_number, sizeof call.arguments - sizeof *call.arguments);
    if (!watched_call_is_mapping(call.number))
        return (uintptr_t)watched_call_run(&call);
    /* Only mmap has a sixth argument, which syscall() finds on the stack. */
    call.arguments[SYSTEM_CALL_ARGUMENTS - 1] = (long)saved->stack_arguments[0];
    return (uintptr_t)watched_call_run_mapping(origin, &call);
}

static uintptr_t dispatch_process(struct saved_call *saved, struct call *call)
{
    if (saved->function->signature.action == WIRE_ACTION_EXIT) {
        process_exit_begin((int)saved->arguments[0]);
        return forward(saved);
    }
    /* The allocator may be aborting because of the latest free, so the record of that free must reach the daemon. */
    if (saved->function->signature.action == WIRE_ACTION_ABORT) {
        record_flush();
        return forward(saved);
    }
    return dispatch_watched(saved, call);
}

/* What an allocating call asks for. It is read first, since patched_call_forward overwrites the saved registers. */
struct request {
    const void *old_block;
    size_t size;
    uintptr_t store; /* the argument through which the block is stored */
    uint32_t mallocx_flags;
};

ALWAYS_INLINE struct request begin_allocation(const struct saved_call *saved, struct call *call)
{
    const struct wire_signature *signature = &saved->function->signature;
    struct request request = {
        .old_block = signature->block.argument ? (const void *)read_operand(saved, signature->block) : NULL,
        .size = read_operand(saved, signature->size),
        .store = read_argument(saved, signature->stored),
        .mallocx_flags = (uint32_t)read_argument(saved, signature->mallocx_flags),
    };

    if (signature->count.argument)
        request.size = hook_array_size(read_operand(saved, signature->count), request.size);
    if (!call->backed_heap)
        thread_locals.requested_size = request.size;
    if (request.old_block)
        hook_releasing(call, request.old_block);
    /* The detail is set after the release has been recorded, since these bits mean something else in that record. */
    if (signature->alignment.argument)
        hook_note_alignment(call, read_operand(saved, signature->alignment));
    else if (signature->block.argument)
        call->detail |= WIRE_BY_REALLOC;
    else if (signature->count.argument)
        call->detail |= WIRE_BY_CALLOC;
    hook_time_sometimes(call);
    return request;
}

ALWAYS_INLINE void *find_new_block(const struct patched_function *function, struct call *call, struct request *request,
                                   uintptr_t result)
{
    const struct wire_signature *signature = &function->signature;

    if (!signature->stored.argument)
        return (void *)result;
    if (!signature->has_status || (int)result == 0)
        return (void *)read_field(function, request->store, signature->stored);
    call->error_number = (uint8_t)result;
    /* The call failed, but with no block and a size of 0, hook_reallocated would think that the old one was freed. */
    request->size = request->size ? request->size : 1;
    return NULL;
}

ALWAYS_INLINE void end_allocation(const struct call *call, const struct request *request, void *block)
{
    enum { MALLOCX_ARENA_SHIFT = 20 }; /* above it, the flags have the arena's index plus one */
    uint32_t arena = request->mallocx_flags >> MALLOCX_ARENA_SHIFT;

    if (request->old_block)
        hook_reallocated(call, request->old_block, block, request->size);
    else
        hook_allocated(call, block, request->size);
    if (UNLIKELY(arena) && block && block != request->old_block)
        record_heap_event(call, WIRE_EVENT_BLOCK_ARENA, arena - 1, (uintptr_t)block);
}

ALWAYS_INLINE uintptr_t dispatch_allocation(struct saved_call *saved, struct call *call)
{
    if (is_bookkeeping(saved, call) || !hook_begin(call, NULL))
        return forward(saved);
    struct request request = begin_allocation(saved, call);
    uintptr_t result = forward(saved);
    void *block = find_new_block(saved->function, call, &request, result);
    end_allocation(call, &request, block);
    return result;
}

/* Only a scan uses the usable size, and a sampled process is never scanned. */
static void record_usable_size(const struct call *call, const void *block, size_t size)
{
    if (block && size && !session.sample_bytes)
        record_heap_event(call, WIRE_EVENT_USABLE_SIZE, (uintptr_t)block, size);
}

static NOINLINE uintptr_t dispatch_unusual_allocation(struct saved_call *saved, struct call *call)
{
    const struct patched_function *function = saved->function;
    const struct wire_signature *signature = &function->signature;
    uintptr_t usable_store = read_argument(saved, signature->usable_size);

    if (read_argument(saved, signature->own_buffer) || is_bookkeeping(saved, call) || !hook_begin(call, NULL))
        return forward(saved);
    struct request request = begin_allocation(saved, call);
    uintptr_t result = forward(saved);
    void *block = find_new_block(function, call, &request, result);
    size_t usable_size = block ? read_field(function, usable_store, signature->usable_size) : 0;
    if (signature->result == WIRE_RESULT_STRING && block) {
        request.size = strlen(block) + 1;
    } else if (signature->result == WIRE_RESULT_BACKING) {
        request.size = WIRE_SIZE_OF_BACKING;
    } else if (signature->result == WIRE_RESULT_MEASURE && block && function->helpers[0]) {
        request.size = ((size_t(*)(const void *))function->helpers[0])(block);
    } else if (signature->result == WIRE_RESULT_PAIR) {
        usable_size = saved->arguments[CPU_SECOND_RESULT];
    } else if (signature->result == WIRE_RESULT_FREES && !block) {
        request.size = 0;
    } else if (signature->result == WIRE_RESULT_SIZE && result >= request.size) {
        block = (void *)request.old_block;
        request.size = result;
    } else if (signature->result == WIRE_RESULT_SIZE) {
        block = NULL;
        call->error_number = ENOSPC; /* the block cannot grow in place, which is not a lack of memory */
        record_usable_size(call, request.old_block, result);
    }
    end_allocation(call, &request, block);
    record_usable_size(call, block, usable_size);
    return result;
}

static uintptr_t follow_control(struct saved_call *saved, const struct call *call)
{
    const uintptr_t *arguments = saved->arguments;
    struct arena_control control =
        saved->function->signature.action == WIRE_ACTION_CONTROL
            ? bulk_free_read_name((const char *)arguments[0], (const void *)arguments[3], arguments[4])
            : bulk_free_read_mib(saved->function->helpers, (const size_t *)arguments[0], arguments[1],
                                 (const void *)arguments[4], arguments[5]);

    bulk_free_begin_control(call, control);
    uintptr_t result = forward(saved);
    bulk_free_end_control(call, control, (int)result == 0);
    return result;
}

/* Handles an allocator's other functions. Their own calls to the allocator are nested, and so are not recorded. */
static NOINLINE uintptr_t dispatch_other(struct saved_call *saved, struct call *call)
{
    const struct patched_function *function = saved->function;
    enum wire_action action = function->signature.action;
    void *subject = (void *)saved->arguments[0];

    if (!hook_begin(call, NULL))
        return forward(saved);
    if (action == WIRE_ACTION_DESTROY_HEAP)
        bulk_free_mimalloc_heap(call, function->helpers, subject);
    else if (action == WIRE_ACTION_DESTROY_HEAPS)
        bulk_free_mimalloc_subprocess(call, function->helpers, subject);
    bool is_control = action == WIRE_ACTION_CONTROL || action == WIRE_ACTION_CONTROL_BY_MIB;
    uintptr_t result = is_control ? follow_control(saved, call) : forward(saved);
    hook_end(call);
    if (action == WIRE_ACTION_MEASURE)
        record_usable_size(call, subject, result);
    return result;
}

void patched_call_dispatch(struct saved_call *saved)
{
    struct call call = {.caller = saved->frame[1],
                        .frame = saved->frame,
                        .heap = saved->function->heap,
                        .detail = (uint8_t)(saved->function->signature.form << WIRE_FORM_SHIFT)};
    enum wire_action action = saved->function->signature.action;

    if (action == WIRE_ACTION_FREE)
        dispatch_free(saved, &call);
    else if (UNLIKELY(saved->function->is_unusual))
        saved->result = dispatch_unusual_allocation(saved, &call);
    else if (LIKELY(wire_action_allocates(action)))
        saved->result = dispatch_allocation(saved, &call);
    else if (wire_action_has_heap(action))
        saved->result = dispatch_other(saved, &call);
    else if (!wire_action_affects_process(action))
        saved->result = dispatch_mapping(saved, &call);
    else
        saved->result = dispatch_process(saved, &call);
}

/* `new` can throw through a hook. The C++ unwinder calls this on its way, so the tracer needs nothing from libgcc. */
_Unwind_Reason_Code patched_call_personality(int version UNUSED, _Unwind_Action actions)
{
    if (actions & _UA_SEARCH_PHASE)
        failures_note_exception();
    if (actions & _UA_CLEANUP_PHASE)
        thread_locals.allocator_frame = NULL;
    return _URC_CONTINUE_UNWIND;
}
