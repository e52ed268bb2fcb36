/* Three source frames in one machine frame, reached from two callers whose frames have one size. */
#include "stack_shapes.h"

static inline __attribute__((always_inline)) void innermost(size_t size)
{
    keep(malloc(size)); /* @innermost */
}

static inline __attribute__((always_inline)) void inner(size_t size)
{
    innermost(size); /* @inner */
}

static NOINLINE void outer(size_t size)
{
    inner(size); /* @outer */
}

static NOINLINE void middle(size_t size)
{
    outer(size); /* @middle */
    stay_on_stack();
}

static NOINLINE void left(void)
{
    middle(1001); /* @left */
    stay_on_stack();
}

static NOINLINE void right(void)
{
    middle(1002);
    stay_on_stack();
}

int main(void)
{
    REPEAT(ROUNDS)
    {
        left(); /* @main */
        right();
    }
    return 0;
}
