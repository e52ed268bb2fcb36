/* A function that jumps to another leaves no frame. A call that never returns may be its function's last instruction.
 */
#include "stack_shapes.h"

static NOINLINE void jump_to_allocate(size_t size)
{
    allocate(opaque(size));
}

static NOINLINE void *jump_to_malloc(size_t size)
{
    return malloc(opaque(size));
}

static NOINLINE void caller(void)
{
    jump_to_allocate(1001);
    free(keep(jump_to_malloc(1002)));
    stay_on_stack();
}

static NOINLINE _Noreturn void leave(void)
{
    REPEAT(ROUNDS)
    allocate(1003);
    exit(0);
}

static NOINLINE _Noreturn void end_with_call(void)
{
    leave();
}

int main(void)
{
    REPEAT(ROUNDS)
    caller();
    end_with_call();
}
