#include "tracer/x86_64/patch_entry.h"

#include <cpuid.h>

#include "tracer/system/libc_call.h"

/* The components of XSAVE. The first two widen the registers in which vectors are passed and returned. */
enum { STATE_YMM = 1 << 2, STATE_ZMM = 1 << 6, STATE_MASKS = 1 << 5, STATE_HIGH_ZMM = 1 << 7 };

/* What to give XGETBV. With 1 it names the components in use; older processors can only name those that exist. */
HIDDEN uint32_t patched_call_state_register;

/* A call that needs care keeps the vector registers in the 336 bytes below its saved_call:
 *
 *     -256  xmm0-15
 *     -320  ymm0 or zmm0, if the function has returned one
 *     -328  the components that were in use when it did, or 0
 *     -336  the address of an XSAVE area further down the stack, or 0
 *
 * The hook may reach code that uses AVX, in libc for one. But compilers clear the wider state before any call that does
 * not need it, so the slow and large XSAVE is left to the rare call that finds such state in use. */
__asm__(".macro patched_call_save_xmm top\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movaps %xmm\\number, 16 * \\number - 256(\\top)\n"
        "    .endr\n"
        ".endm\n"
        /* Loads the xmm registers, and the XSAVE area if there is one. Changes RAX, RCX and RDX. */
        ".macro patched_call_load_vectors top, function\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    movaps 16 * \\number - 256(\\top), %xmm\\number\n"
        "    .endr\n"
        "    mov -336(\\top), %rcx\n"
        "    test %rcx, %rcx\n"
        "    jz 8f\n"
        "    mov 8(\\function), %eax\n"
        "    xor %edx, %edx\n"
        "    xrstor (%rcx)\n"
        "8:\n"
        ".endm\n"
        /* Fills the XSAVE area at RCX. The hook's SSE code is slow until the upper halves are cleared. */
        ".macro patched_call_save_wide function\n"
        "    mov 8(\\function), %eax\n"
        "    xor %edx, %edx\n"
        "    xsave (%rcx)\n"
        "    vzeroupper\n"
        ".endm\n"
        /* Leaves in EAX those of the function's components that are in use, and jumps to `none` if none is. */
        ".macro patched_call_find_wide function, none\n"
        "    cmpl $0, 8(\\function)\n"
        "    je \\none\n"
        "    mov patched_call_state_register(%rip), %ecx\n"
        "    xgetbv\n"
        "    and 8(\\function), %eax\n"
        "    jz \\none\n"
        ".endm\n"
        ".macro patched_call_enter_vectors\n"
        "    mov %rsp, %r8\n"
        "    sub $336, %rsp\n"
        "    patched_call_save_xmm %r8\n"
        "    movq $0, -328(%r8)\n"
        "    movq $0, -336(%r8)\n"
        "    mov 72(%rdi), %rsi\n"
        "    patched_call_find_wide %rsi, 1f\n"
        "    mov 12(%rsi), %ecx\n"
        "    sub %rcx, %rsp\n"
        "    and $-64, %rsp\n"
        "    mov %rsp, %rcx\n"
        "    mov %rcx, -336(%r8)\n"
        "    .irp word, 0, 1, 2, 3, 4, 5, 6, 7\n"
        "    movq $0, 512 + 8 * \\word(%rcx)\n" /* XRSTOR wants the unused part of the area's header to be zero. */
        "    .endr\n"
        "    patched_call_save_wide %rsi\n"
        "1:\n"
        ".endm\n"
        ".macro patched_call_leave_vectors\n"
        "    lea -80(%rbp), %r8\n"
        "    and $-16, %r8\n"
        "    mov -8(%rbp), %rsi\n"
        "    patched_call_load_vectors %r8, %rsi\n"
        "    cmpl $0, -328(%r8)\n"
        "    je 2f\n"
        "    vmovdqu -320(%r8), %ymm0\n"
        "    testl $64, -328(%r8)\n"
        "    jz 2f\n"
        "    vmovdqu64 -320(%r8), %zmm0\n"
        "2:\n"
        ".endm\n"
        /* After the function. A call that began with no wide state may still return a wide vector. */
        ".macro patched_call_keep_results top, function\n"
        "    patched_call_save_xmm \\top\n"
        "    mov -336(\\top), %rcx\n"
        "    test %rcx, %rcx\n"
        "    jz 3f\n"
        "    patched_call_save_wide \\function\n"
        "    jmp 5f\n"
        "3:  cmpb $0, 16(\\function)\n"
        "    je 5f\n"
        "    patched_call_find_wide \\function, 5f\n"
        "    mov %eax, -328(\\top)\n"
        "    vmovdqu %ymm0, -320(\\top)\n"
        "    test $64, %eax\n"
        "    jz 4f\n"
        "    vmovdqu64 %zmm0, -320(\\top)\n"
        "4:  vzeroupper\n"
        "5:\n"
        ".endm\n");

_Static_assert(offsetof(struct patched_function, vector_state) == 8 &&
                   offsetof(struct patched_function, vector_bytes) == 12 &&
                   offsetof(struct patched_function, may_return_vector) == 16 && STATE_ZMM == 64,
               "the macros above have these numbers");

__asm__(".macro patched_call_function name\n"
        "    .p2align 4\n"
        "    .globl \\name\n"
        "    .hidden \\name\n"
        "    .type \\name, @function\n"
        "\\name:\n"
        "    .cfi_startproc\n"
        ".endm\n");

/* The stack is aligned here, because a compiler does not do that for a callee that it knows has no need of it. */
__asm__(".macro patched_call_entry name, vectors\n"
        "patched_call_function \\name\n"
        "    .cfi_personality 0x1b, patched_call_personality\n"
        "    .cfi_def_cfa %rbp, 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    .irp register, rax, r11, r10, r9, r8, rcx, rdx, rsi, rdi\n"
        "    push %\\register\n"
        "    .endr\n"
        "    mov %rsp, %rdi\n"
        "    and $-16, %rsp\n"
        "    .if \\vectors\n"
        "    patched_call_enter_vectors\n"
        "    .endif\n"
        "    call patched_call_dispatch\n"
        "    .if \\vectors\n"
        "    patched_call_leave_vectors\n"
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
        "patched_call_function patched_call_forward\n"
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
        "    patched_call_load_vectors %r12, %r13\n"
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
        "    patched_call_keep_results %r12, %r13\n"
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

static uint32_t find_existing_state(void)
{
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;

    __cpuid(1, eax, ebx, ecx, edx);
    if (!(ecx & bit_OSXSAVE))
        return 0;
    __asm__("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    return eax;
}

void cpu_keep_vectors(struct patched_function *function, bool keeps_to_convention)
{
    enum { XSAVE_LEAF = 0xd, HAS_STATE_IN_USE = 1 << 2, HIGHEST_BIT = 31 };
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    /* libc leaves the other registers of AVX-512 in use for good, so saving those is not rare. */
    uint32_t wanted_state = STATE_YMM | STATE_ZMM | (keeps_to_convention ? 0 : STATE_MASKS | STATE_HIGH_ZMM);

    function->vector_state = wanted_state & find_existing_state();
    if (!function->vector_state)
        return;
    __cpuid_count(XSAVE_LEAF, 1, eax, ebx, ecx, edx);
    patched_call_state_register = (eax & HAS_STATE_IN_USE) != 0;
    /* This gives the size and the offset of the last component. */
    __cpuid_count(XSAVE_LEAF, HIGHEST_BIT - __builtin_clz(function->vector_state), eax, ebx, ecx, edx);
    function->vector_bytes = ebx + eax;
}

#define ENTER_IF(name) "    cmp $" QUOTE_EXPANDED(SYS_##name) ", %rdi\n    je patched_call_enter\n"

/* A system call overwrites R11 anyway. */
// clang-format off
__asm__(".pushsection .text\n"
        "patched_call_function patched_call_enter_syscall\n"
        "    .cfi_def_cfa %rbp, 16\n"
        "    .cfi_offset %rbp, -16\n"
        WATCHED_SYSTEM_CALLS(ENTER_IF)
        MAPPING_SYSTEM_CALLS(ENTER_IF)
        "    pop %r11\n"
        "    pop %rbp\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    .cfi_restore %rbp\n"
        "    jmp *(%r11)\n"
        "    .cfi_endproc\n"
        "    .size patched_call_enter_syscall, . - patched_call_enter_syscall\n"
        ".popsection\n");
// clang-format on
