/* The stub: x86-64 code that finishes, inside the process, whatever ptrace has made a thread begin. The process that
 * uses ptrace may die at any moment, so a thread's registers must always lead back to the program without its help.
 *
 * The stub has two jobs. It sends or receives the rest of a transfer that a stop has cut short, and it gives a borrowed
 * thread back. It is position independent and has no data. The tracer holds one copy, and the injector writes another
 * into a process that has no tracer yet. */
#pragma once

#include <stdint.h>

/* The program's registers, to be restored. This lies on the thread's own stack, right below the red zone. */
struct wire_stub_frame {
    uint64_t signal_mask; /* only for a borrowed thread */
    uint64_t rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15;
    uint64_t flags;
    uint64_t rip;
};

/* The header of the memory that is mapped for a borrowed thread. The vector state follows it, in XSAVE's layout. */
struct wire_stub_borrowing {
    uint64_t undo_function; /* 0, or is called with `undo_argument` before the thread goes back */
    uint64_t undo_argument;
    uint64_t errno_address;
    uint64_t errno_value;
    uint64_t frame;  /* the address of the wire_stub_frame */
    uint64_t memory; /* which is unmapped at the end */
    uint64_t memory_size;
    uint64_t padding;
};

/* The places that the injector knows. Each follows a system call, or is a return address.
 *
 * stub_transferred  RBX has what was transferred before this call, and RBP the call's number. R12 points to the iovecs
 *                   that are still to come, and R13 counts them. The program gets the total, even if the rest fails.
 *                   An interrupted recvmmsg leaves ERESTARTSYS (512) in its socket, which the next call takes out.
 * stub_mapped       The mmap for a borrowed thread has returned. Left alone, the thread unmaps the memory again.
 * stub_opened       A function has returned a descriptor. R15 keeps it, and it is closed when the thread goes back.
 * stub_returned     A function has returned, and RBX points to the wire_stub_borrowing.
 *                   getpid stops a thread under ptrace.
 * stub_parked       RDI has the function's result. Left alone, the thread undoes everything from here on.
 * stub_unmapped     Only the signal mask and the general registers are still to be restored.
 *
 * rt_sigreturn would be shorter, but its frame needs up to 12 KB of a stack that may be nearly full, and it makes the
 * kernel forget the time that is left of an interrupted sleep. */
// clang-format off
#define WIRE_STUB_CODE                                                                        \
    ".pushsection .text\n"                                                                    \
    ".irp label, start, end, transferred, mapped, opened, returned, parked, unmapped\n"       \
    "    .globl stub_\\label\n"                                                               \
    "    .hidden stub_\\label\n"                                                              \
    ".endr\n"                                                                                 \
    "    .p2align 4\n"                                                                        \
    "stub_start:\n"                                                                           \
    "    .cfi_startproc\n"                                                                    \
    "    .cfi_def_cfa_offset 272\n"                                                           \
    "    .cfi_offset %rip, -136\n"                                                            \
    "    .set .Lstub_place, -192\n"                                                           \
    "    .irp register, rbx, rbp, r12, r13\n"                                                 \
    "    .cfi_offset %\\register, .Lstub_place\n"                                             \
    "    .set .Lstub_place, .Lstub_place + 8\n"                                               \
    "    .endr\n"                                                                             \
    "1:  mov %ebp, %eax\n"                                                                    \
    "    syscall\n"                                                                           \
    "stub_transferred:\n"                                                                     \
    "    cmp $-512, %rax\n"                                                                   \
    "    je 1b\n"                                                                             \
    "    test %rax, %rax\n"                                                                   \
    "    jle 3f\n"                                                                            \
    "    add %rax, %rbx\n"                                                                    \
    "    cmp %rax, %rdx\n"                                                                    \
    "    jne 3f\n"                                                                            \
    "2:  dec %r13\n"                                                                          \
    "    js 3f\n"                                                                             \
    "    mov (%r12), %rsi\n"                                                                  \
    "    mov 8(%r12), %rdx\n"                                                                 \
    "    add $16, %r12\n"                                                                     \
    "    test %rdx, %rdx\n"                                                                   \
    "    jz 2b\n"                                                                             \
    "    jmp 1b\n"                                                                            \
    "3:  mov %rbx, 8(%rsp)\n"                                                                 \
    "    .irp register, rax, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"                     \
    "    pop %\\register\n"                                                                   \
    "    .cfi_adjust_cfa_offset -8\n"                                                         \
    "    .endr\n"                                                                             \
    "    .irp register, rbx, rbp, r12, r13, r14, r15\n"                                       \
    "    pop %\\register\n"                                                                   \
    "    .cfi_adjust_cfa_offset -8\n"                                                         \
    "    .cfi_restore %\\register\n"                                                          \
    "    .endr\n"                                                                             \
    "    popf\n"                                                                              \
    "    .cfi_adjust_cfa_offset -8\n"                                                         \
    "    lea 136(%rsp), %rsp\n"                                                               \
    "    .cfi_def_cfa_offset 0\n"                                                             \
    "    .cfi_register %rip, %rcx\n"                                                          \
    "    jmp *%rcx\n" /* a return would not match a shadow stack */                           \
    "    .cfi_undefined %rip\n"                                                               \
    "    syscall\n"                                                                           \
    "stub_mapped:\n"                                                                          \
    "    mov %rax, %rdi\n"                                                                    \
    "    jmp 6f\n"                                                                            \
    "stub_opened:\n"                                                                          \
    "    mov %eax, %r15d\n"                                                                   \
    "stub_returned:\n"                                                                        \
    "    mov %rax, %rdi\n"                                                                    \
    "    mov $39, %eax\n" /* getpid */                                                        \
    "    syscall\n"                                                                           \
    "stub_parked:\n"                                                                          \
    "    and $-16, %rsp\n"                                                                    \
    "    mov %r15d, %edi\n"                                                                   \
    "    test %edi, %edi\n"                                                                   \
    "    js 4f\n"                                                                             \
    "    mov $3, %eax\n" /* close */                                                          \
    "    syscall\n"                                                                           \
    "4:  mov (%rbx), %rax\n"                                                                  \
    "    test %rax, %rax\n"                                                                   \
    "    jz 5f\n"                                                                             \
    "    mov 8(%rbx), %rdi\n"                                                                 \
    "    call *%rax\n"                                                                        \
    "5:  mov 16(%rbx), %rdi\n"                                                                \
    "    mov 24(%rbx), %eax\n"                                                                \
    "    mov %eax, (%rdi)\n"                                                                  \
    "    or $-1, %eax\n"                                                                      \
    "    or $-1, %edx\n"                                                                      \
    "    xrstor64 64(%rbx)\n"                                                                 \
    "    mov 32(%rbx), %rsp\n"                                                                \
    "    mov 40(%rbx), %rdi\n"                                                                \
    "    mov 48(%rbx), %rsi\n"                                                                \
    "6:  mov $11, %eax\n" /* munmap */                                                        \
    "    syscall\n"                                                                           \
    "stub_unmapped:\n"                                                                        \
    "    mov $2, %edi\n" /* SIG_SETMASK */                                                    \
    "    mov %rsp, %rsi\n"                                                                    \
    "    xor %edx, %edx\n"                                                                    \
    "    mov $8, %r10d\n"                                                                     \
    "    mov $14, %eax\n" /* rt_sigprocmask */                                                \
    "    syscall\n"                                                                           \
    "    .irp register, rax, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbx, rbp, r12, r13\n" \
    "    pop %\\register\n"                                                                   \
    "    .endr\n"                                                                             \
    "    pop %r14\n"                                                                          \
    "    pop %r15\n"                                                                          \
    "    popf\n"                                                                              \
    "    ret $128\n"                                                                          \
    "    .cfi_endproc\n"                                                                      \
    "stub_end:\n"                                                                             \
    ".popsection\n"
// clang-format on

_Static_assert(sizeof(struct wire_stub_frame) == 144, "with the red zone, the caller's stack is 272 bytes above");
_Static_assert(sizeof(struct wire_stub_borrowing) == 64, "the vector state follows at the alignment that XRSTOR needs");
