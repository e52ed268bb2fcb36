/* Fibers whose stacks are unmapped while the thread's last recorded stack is still on them. */
#include <alloca.h>
#include <ucontext.h>

#include "stack_shapes.h"

enum { STACK_SIZE = 1 << 18 };

static ucontext_t scheduler;
static ucontext_t fiber;

static NOINLINE void step(size_t size)
{
    keep(alloca(opaque(64)));
    allocate(size);
    swapcontext(&fiber, &scheduler);
    stay_on_stack();
}

static void fiber_body(void)
{
    step(1001);
    step(1003);
    stay_on_stack();
}

/* Every other stack is smaller, so that the next fiber does not always start where the last one did. */
static NOINLINE void run_fiber(size_t stack_size)
{
    char *stack = map_pages(stack_size);

    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = stack_size};
    makecontext(&fiber, fiber_body, 0);
    swapcontext(&scheduler, &fiber);
    allocate(1002);
    swapcontext(&scheduler, &fiber);
    CHECK(munmap(stack, stack_size) == 0);
}

int main(void)
{
    REPEAT(ROUNDS)
    {
        run_fiber(STACK_SIZE >> repetition % 2);
        allocate(1004);
    }
    return 0;
}
