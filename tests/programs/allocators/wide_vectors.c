/* Functions for --hook whose callers have values in whole vector registers. It is built with -mavx or -mavx512f. */
#include <immintrin.h>

#include "../scenario.h"

#ifdef __AVX512F__
#define REGISTER "zmm"
#define NUMBERS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define MASK_MOVES(move) ".irp number, 1,2,3,4,5,6,7\n" move "\n.endr\n"
enum { REGISTERS = 32, LANES = 8, MASKS = 7 };
#else
#define REGISTER "ymm"
#define NUMBERS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define MASK_MOVES(move)
enum { REGISTERS = 16, LANES = 4, MASKS = 0 };
#endif

typedef double vector __attribute__((vector_size(LANES * sizeof(double))));

struct registers {
    uint16_t masks[32]; /* from k1 */
    uint8_t vectors[REGISTERS][64];
};

static const char text[] = "long enough for strlen to need its vector registers, whichever the processor has";
static vector total;

char *wide_take(vector first, vector second);
vector wide_give(void *block);
void call_leaf(const struct registers *before, struct registers *after, const char *block);

OPAQUE char *wide_take(vector first, vector second)
{
    total += first * second;
    return strdup(text);
}

OPAQUE vector wide_give(void *block)
{
    free(block);
    return total;
}

/* A compiler that sees the body of wide_leaf may keep values in any register across a call to it. */
/* clang-format off */
__asm__(".pushsection .text\n"
        "    .p2align 4\n"
        "    .type wide_leaf, @function\n"
        "wide_leaf:\n"
        "    mov %rdx, %rax\n"
        "    nopl 1(%rax, %rax, 1)\n"
        "    ret\n"
        "    .size wide_leaf, . - wide_leaf\n"
        "call_leaf:\n"
        "    .irp number, " NUMBERS "\n"
        "    vmovups 64 + 64 * \\number(%rdi), %" REGISTER "\\number\n"
        "    .endr\n"
        MASK_MOVES("kmovw 2 * \\number - 2(%rdi), %k\\number")
        "    call wide_leaf\n"
        "    .irp number, " NUMBERS "\n"
        "    vmovups %" REGISTER "\\number, 64 + 64 * \\number(%rsi)\n"
        "    .endr\n"
        MASK_MOVES("kmovw %k\\number, 2 * \\number - 2(%rsi)")
        "    vzeroupper\n"
        "    ret\n"
        ".popsection\n");
/* clang-format on */

static void check_arguments_and_results(void)
{
    vector ramp;

    for (int lane = 0; lane < LANES; lane++)
        ramp[lane] = lane + 1;
    REPEAT(LEAKS)
    {
        char *block = wide_take(ramp, ramp + 1); /* @take */

        _mm256_zeroupper();
        vector sum = wide_give(block);
        for (int lane = 0; lane < LANES; lane++)
            CHECK(sum[lane] == (double)((repetition + 1) * (lane + 1) * (lane + 2)));
    }
}

static void check_all_registers(void)
{
    static struct registers before;
    static struct registers after;

    for (size_t index = 0; index < sizeof before; index++)
        ((uint8_t *)&before)[index] = (uint8_t)(index * 7 + index / 251 + 1);
    call_leaf(&before, &after, text);
    CHECK(memcmp(before.masks, after.masks, MASKS * sizeof *before.masks) == 0);
    for (size_t index = 0; index < REGISTERS; index++)
        CHECK(memcmp(before.vectors[index], after.vectors[index], sizeof(vector)) == 0);
}

int main(void)
{
    check_arguments_and_results();
    check_all_registers();
    return 0;
}
