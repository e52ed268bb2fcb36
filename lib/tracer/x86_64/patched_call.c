#include "tracer/x86_64/patched_call.h"

#include <string.h>
#include <unwind.h>

#include "tracer/allocator_code.h"
#include "tracer/ending.h"
#include "tracer/hook.h"
#include "tracer/launch.h"

enum { PAGE = 4096 };

/* The registers as the entry saves them, below the stub's frame. They are given back as they were but for the result,
 * or after a careful call as the function left them. */
struct saved_call {
    uintptr_t arguments[WIRE_REGISTER_ARGUMENTS];
    uintptr_t r10;
    uintptr_t r11;
    uintptr_t result;
    const struct patched_function *function;
    uintptr_t frame[2]; /* the caller's RBP, and the return address */
    uintptr_t stack_arguments[WIRE_STACK_ARGUMENTS];
};

HIDDEN void patched_call_dispatch(struct saved_call *saved);
HIDDEN void patched_call_forward(struct saved_call *saved, const uintptr_t *stack_arguments);
HIDDEN _Unwind_Reason_Code patched_call_personality(int version, _Unwind_Action actions);

/* The stack is aligned here, because a compiler does not do that for a callee that it knows has no need of it. */
__asm__(".macro patched_call_entry name, vectors\n"
        "    .text\n"
        "    .p2align 4\n"
        "    .globl \\name\n"
        "    .hidden \\name\n"
        "    .type \\name, @function\n"
        "\\name:\n"
        "    .cfi_startproc\n"
        "    .cfi_personality 0x1b, patched_call_personality\n"
        "    .cfi_def_cfa %rbp, 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    .irp register, rax, r11, r10, r9, r8, rcx, rdx, rsi, rdi\n"
        "    push %\\register\n"
        "    .endr\n"
        "    mov %rsp, %rdi\n"
        "    and $-16, %rsp\n"
        "    .if \\vectors\n"
        "    sub $256, %rsp\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movaps %xmm\\number, 16 * \\number(%rsp)\n"
        "    .endr\n"
        "    .endif\n"
        "    call patched_call_dispatch\n"
        "    .if \\vectors\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movaps 16 * \\number(%rsp), %xmm\\number\n"
        "    .endr\n"
        "    .endif\n"
        "    lea -80(%rbp), %rsp\n"
        "    .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rax\n"
        "    pop %\\register\n"
        "    .endr\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    .cfi_restore %rbp\n"
        "    ret\n"
        "    .cfi_endproc\n"
        "    .size \\name, . - \\name\n"
        ".endm\n"
        ".pushsection .text\n"
        "patched_call_entry patched_call_enter, 0\n"
        "patched_call_entry patched_call_enter_carefully, 1\n"
        ".popsection\n");

/* Calls the function with every register as its caller set it, and saves every register as the function left it. */
__asm__(".pushsection .text\n"
        "    .p2align 4\n"
        "    .globl patched_call_forward\n"
        "    .hidden patched_call_forward\n"
        "    .type patched_call_forward, @function\n"
        "patched_call_forward:\n"
        "    .cfi_startproc\n"
        "    .irp register, rbx, r12, r13\n"
        "    push %\\register\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .cfi_rel_offset %\\register, 0\n"
        "    .endr\n"
        "    .irp offset, 56, 48, 40, 32, 24, 16, 8, 0\n"
        "    push \\offset(%rsi)\n"
        "    .cfi_adjust_cfa_offset 8\n"
        "    .endr\n"
        "    mov %rdi, %rbx\n"
        "    mov %rdi, %r12\n"
        "    and $-16, %r12\n"
        "    mov 72(%rbx), %r13\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movaps 16 * \\number - 256(%r12), %xmm\\number\n"
        "    .endr\n"
        "    .set .Lplace, 0\n"
        "    .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rax\n"
        "    mov .Lplace(%rbx), %\\register\n"
        "    .set .Lplace, .Lplace + 8\n"
        "    .endr\n"
        "    call *(%r13)\n"
        "    .set .Lplace, 0\n"
        "    .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rax\n"
        "    mov %\\register, .Lplace(%rbx)\n"
        "    .set .Lplace, .Lplace + 8\n"
        "    .endr\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movaps %xmm\\number, 16 * \\number - 256(%r12)\n"
        "    .endr\n"
        "    add $64, %rsp\n"
        "    .cfi_adjust_cfa_offset -64\n"
        "    .irp register, r13, r12, rbx\n"
        "    pop %\\register\n"
        "    .cfi_adjust_cfa_offset -8\n"
        "    .cfi_restore %\\register\n"
        "    .endr\n"
        "    ret\n"
        "    .cfi_endproc\n"
        "    .size patched_call_forward, . - patched_call_forward\n"
        ".popsection\n");

_Static_assert(offsetof(struct saved_call, frame) == 80, "the entry finds the saved registers 80 bytes below RBP");

/* `new` can throw through a hook. The unwinder calls this on its way, which needs nothing from libgcc. */
_Unwind_Reason_Code patched_call_personality(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        thread_locals.allocator_frame = NULL;
    return _URC_CONTINUE_UNWIND;
}

/* A fiber's stack may end right above its first frame. */
static uintptr_t forward_carefully(struct saved_call *saved)
{
    uintptr_t start = (uintptr_t)saved->stack_arguments;
    uintptr_t next_page = ((start - 1) | (PAGE - 1)) + 1;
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

    return pointer && (!function->heap || system_can_read((uintptr_t)word)) ? *word : 0;
}

ALWAYS_INLINE uintptr_t read_operand(const struct saved_call *saved, struct wire_operand operand)
{
    uintptr_t value = read_argument(saved, operand);

    if (UNLIKELY(operand.field))
        value = read_field(saved->function, value, operand);
    return UNLIKELY(operand.is_int) ? (uint32_t)value : value;
}

/* libc calls free by its exported name for the blocks that it gets from malloc. It calls the function directly only
 * to empty an ending thread's cache, of blocks that the program has already freed. */
static bool is_direct_call(const struct call *call, uintptr_t entry)
{
    enum { CALL_SIZE = 5, CALL_OPCODE = 0xe8 };
    const uint8_t *instruction = (const uint8_t *)call->caller - CALL_SIZE;
    int32_t displacement = 0;

    memcpy(&displacement, instruction + 1, sizeof displacement);
    return *instruction == CALL_OPCODE && call->caller + (uintptr_t)(intptr_t)displacement == entry;
}

ALWAYS_INLINE void dispatch_free(struct saved_call *saved, struct call *call)
{
    const void *block = (const void *)read_operand(saved, saved->function->signature.block);

    if (!block || (range_contains(allocator_code_libc, call->caller) && is_direct_call(call, saved->function->entry)) ||
        !hook_begin(call, block)) {
        forward(saved);
        return;
    }
    hook_freeing(call, block);
    forward(saved);
    hook_freed(call);
}

/* What libc maps outside malloc, such as the stacks of threads, is not the program's. */
static uintptr_t dispatch_mapping(struct saved_call *saved, struct call *call)
{
    enum wire_action action = saved->function->signature.action;
    bool in_malloc = thread_locals.allocator_frame && thread_locals.allocator_heap == WIRE_HEAP_MALLOC;
    bool by_libc =
        range_contains(allocator_code_libc, call->caller) || range_contains(modules_libpthread, call->caller);
    uintptr_t arguments[WIRE_REGISTER_ARGUMENTS];

    memcpy(arguments, saved->arguments, sizeof arguments);
    call->heap = WIRE_HEAP_MMAP;
    if ((action != WIRE_ACTION_UNMAP && !in_malloc && by_libc) || !hook_begin(call, NULL))
        return forward(saved);
    if (action == WIRE_ACTION_MAP)
        return (uintptr_t)hook_mapped(call, (void *)forward(saved), arguments[1], (int)arguments[3]);
    hook_releasing(call, NULL);
    if (action == WIRE_ACTION_UNMAP)
        return (uintptr_t)hook_unmapped(call, (int)forward(saved), (void *)arguments[0], arguments[1]);
    return (uintptr_t)hook_remapped(call, (void *)arguments[0], arguments[1], (void *)forward(saved), arguments[2],
                                    (int)arguments[3]);
}

static uintptr_t dispatch_ending(struct saved_call *saved)
{
    if (saved->function->signature.action == WIRE_ACTION_EXIT) {
        ending_exit((int)saved->arguments[0]);
        return forward(saved);
    }
    /* The allocator may have found the latest free to be a bad one, so that record must not stay behind. */
    if (saved->function->signature.action == WIRE_ACTION_ABORT) {
        record_flush();
        return forward(saved);
    }
    launch_before_exec((const char *)saved->arguments[0], false, (char *const *)saved->arguments[2]);
    return (uintptr_t)launch_after_exec((int)forward(saved));
}

ALWAYS_INLINE uintptr_t dispatch_allocation(struct saved_call *saved, struct call *call)
{
    const struct wire_signature *signature = &saved->function->signature;

    if (!hook_begin(call, NULL))
        return forward(saved);
    const void *old_block = signature->block.argument ? (const void *)read_operand(saved, signature->block) : NULL;
    size_t size = read_operand(saved, signature->size);
    if (signature->count.argument)
        size = hook_array_size(read_operand(saved, signature->count), size);
    if (signature->alignment.argument)
        hook_note_alignment(call, read_operand(saved, signature->alignment));
    uintptr_t store = read_argument(saved, signature->stored);
    if (old_block)
        hook_releasing(call, old_block);
    hook_time_sometimes(call);
    uintptr_t result = forward(saved);
    uintptr_t block = signature->stored.argument ? read_field(saved->function, store, signature->stored) : result;
    if (UNLIKELY(signature->result)) {
        if (signature->result == WIRE_RESULT_STATUS)
            block = (int)result == 0 ? block : 0;
        else
            size = signature->result == WIRE_RESULT_STRING && block ? strlen((const char *)block) + 1
                                                                    : WIRE_SIZE_OF_BACKING;
    }
    if (old_block)
        hook_reallocated(call, old_block, (void *)block, size);
    else
        hook_allocated(call, (void *)block, size);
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
    else if (LIKELY(action < WIRE_ACTION_FREE))
        saved->result = dispatch_allocation(saved, &call);
    else if (action == WIRE_ACTION_PASS)
        saved->result = forward(saved);
    else
        saved->result = action <= WIRE_ACTION_REMAP ? dispatch_mapping(saved, &call) : dispatch_ending(saved);
}
