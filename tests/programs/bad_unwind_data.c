/* bad_unwind_data missing|wrong: allocates under x86-64 code whose unwind data is missing, or leads to unmapped memory.
 */
#include "stack_shapes.h"

typedef void trampoline(size_t size, void (*function)(size_t));

#ifdef __x86_64__

/* Calls the function with RBP and RBX pointing nowhere. */
#define TRAMPOLINE(name, begin, end)                                                                 \
    trampoline name;                                                                                 \
    __asm__(".pushsection .text\n.type " #name ", @function\n" #name ":\n" begin "\n"                \
            "push %rbp\npush %rbx\npush $0x2000\nmov $0x1000, %rbp\nmov $0x3000, %rbx\ncall *%rsi\n" \
            "pop %rbx\npop %rbx\npop %rbp\nret\n" end "\n.size " #name ", . - " #name "\n.popsection")
#define WITH_RULE(name, rule) TRAMPOLINE(name, ".cfi_startproc\n" rule, ".cfi_endproc")

TRAMPOLINE(without_data, "", "");
WITH_RULE(wrong_size, "");
WITH_RULE(wrong_frame_pointer, ".cfi_def_cfa %rbp, 16");
WITH_RULE(wrong_register, ".cfi_def_cfa %rbx, 16");
WITH_RULE(beyond_the_stack, ".cfi_def_cfa_offset 0x4000000");
WITH_RULE(no_progress, ".cfi_def_cfa_offset 0");
WITH_RULE(wrong_expression, ".cfi_escape 0x0f, 3, 0x76, 0, 0x06"); /* the CFA is *RBP */

static trampoline *const wrong[] = {wrong_size,       wrong_frame_pointer, wrong_register,
                                    beyond_the_stack, no_progress,         wrong_expression};

/* Generated code, in no module: sub $8, %rsp; call *%rsi; add $8, %rsp; ret */
static trampoline *generate(void)
{
    static const unsigned char code[] = {0x48, 0x83, 0xec, 0x08, 0xff, 0xd6, 0x48, 0x83, 0xc4, 0x08, 0xc3};
    void *page = memcpy(map_pages(sizeof code), code, sizeof code);

    CHECK(mprotect(page, sizeof code, PROT_READ | PROT_EXEC) == 0);
    return (trampoline *)page;
}

int main(int count, char **arguments)
{
    trampoline *const missing[] = {without_data, generate()};

    CHECK(count == 2);
    bool is_wrong = is(arguments[1], "wrong");
    REPEAT(ROUNDS)
    {
        for (size_t index = 0; index < (is_wrong ? LENGTH(wrong) : LENGTH(missing)); index++)
            (is_wrong ? wrong : missing)[index](1002 + index, allocate);
        allocate(1001);
    }
    return 0;
}

#else

int main(void)
{
    return CHECK_FAILED;
}

#endif
