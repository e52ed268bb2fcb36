/* Allocates before a throw, in a destructor that it runs, and in the handler. */
#include "stack_shapes.h"

struct Cleanup {
    NOINLINE ~Cleanup()
    {
        allocate(1002);
        stay_on_stack();
    }
};

static NOINLINE void thrower()
{
    allocate(1001);
    throw 1;
}

static NOINLINE void unwound()
{
    Cleanup cleanup;

    thrower();
}

static NOINLINE void catcher()
{
    try {
        unwound();
    } catch (int) {
        allocate(1003);
    }
    stay_on_stack();
}

int main() // NOLINT(bugprone-exception-escape): catcher catches it
{
    REPEAT(ROUNDS)
    {
        catcher();
        allocate(1004);
    }
    return 0;
}
