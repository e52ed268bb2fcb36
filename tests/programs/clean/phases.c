/* Works as a compiler does. Each phase builds its result from that of the phase before, which it then frees. */
#include "../pacing.h"

enum { UNITS = 300, PAUSE_US = 1000, TOKENS_SIZE = 64 * KIB, TREE_SIZE = 96 * KIB, CODE_SIZE = 32 * KIB };

static void *tokens[UNITS];
static void *trees[UNITS];
static void *code[UNITS];

static void think(void)
{
    CHURN(CALLS_PER_STEP, 48);
    usleep(PAUSE_US);
}

static void free_all(void **blocks)
{
    for (int unit = 0; unit < UNITS; unit++)
        free(blocks[unit]);
}

static OPAQUE void scan(void)
{
    for (int unit = 0; unit < UNITS; unit++) {
        tokens[unit] = fill(malloc(TOKENS_SIZE), TOKENS_SIZE);
        think();
    }
}

static OPAQUE void parse(void)
{
    for (int unit = 0; unit < UNITS; unit++) {
        trees[unit] = fill(malloc(TREE_SIZE), TREE_SIZE);
        think();
    }
    free_all(tokens);
}

static OPAQUE void generate(void)
{
    for (int unit = 0; unit < UNITS; unit++) {
        code[unit] = fill(malloc(CODE_SIZE), CODE_SIZE);
        think();
    }
    free_all(trees);
}

static OPAQUE void write_out(void)
{
    for (int unit = 0; unit < UNITS; unit++) {
        think();
        free(code[unit]);
    }
}

int main(void)
{
    scan();
    parse();
    generate();
    write_out();
    return 0;
}
