/* longjmp leaves return addresses on the stack that no longer belong to any frame. */
#include <setjmp.h>

#include "stack_shapes.h"

static jmp_buf landing;

static NOINLINE void jump(size_t size)
{
    allocate(size);
    longjmp(landing, 1);
}

static NOINLINE void dive(size_t size)
{
    jump(size);
    stay_on_stack();
}

static NOINLINE void land(size_t size)
{
    if (!setjmp(landing))
        dive(size);
    allocate(size + 1);
    stay_on_stack();
}

static NOINLINE void left(void)
{
    land(1001);
    stay_on_stack();
}

static NOINLINE void right(void)
{
    land(1003);
    stay_on_stack();
}

int main(void)
{
    REPEAT(ROUNDS)
    {
        left();
        right();
    }
    return 0;
}
