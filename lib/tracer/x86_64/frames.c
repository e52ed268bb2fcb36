#include "tracer/x86_64/frames.h"

enum { OWN_STACK_SIZE = 1 << 16 };

HIDDEN void own_stack_switch(void *context, void (*work)(void *context), void *top);

__asm__(".pushsection .text\n"
        "    .globl own_stack_switch\n"
        "    .hidden own_stack_switch\n"
        "    .type own_stack_switch, @function\n"
        "own_stack_switch:\n"
        "    .cfi_startproc\n"
        "    push %rbp\n"
        "    .cfi_def_cfa_offset 16\n"
        "    .cfi_offset %rbp, -16\n"
        "    mov %rsp, %rbp\n"
        "    .cfi_def_cfa_register %rbp\n"
        "    mov %rdx, %rsp\n"
        "    call *%rsi\n"
        "    leave\n"
        "    .cfi_def_cfa %rsp, 8\n"
        "    .cfi_restore %rbp\n"
        "    ret\n"
        "    .cfi_endproc\n"
        "    .size own_stack_switch, . - own_stack_switch\n"
        ".popsection\n");

void own_stack_run(void (*work)(void *context), void *context)
{
    static _Alignas(max_align_t) char stack[OWN_STACK_SIZE];

    own_stack_switch(context, work, stack + sizeof stack);
}
