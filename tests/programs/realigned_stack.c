/* Frames of changing size. One that is also over-aligned finds its caller through a DWARF expression. */
#include <alloca.h>

#include "stack_shapes.h"

static NOINLINE void variable(size_t room, size_t size)
{
    keep(alloca(room));
    allocate(size);
    stay_on_stack();
}

static NOINLINE void aligned(size_t room, size_t size)
{
    _Alignas(256) char buffer[256];

    keep(buffer);
    variable(room, size);
    keep(buffer);
}

static NOINLINE void aligned_and_variable(size_t room, size_t size)
{
    _Alignas(128) char buffer[128];

    keep(buffer);
    keep(alloca(room));
    aligned(room, size);
    keep(buffer);
}

int main(void)
{
    REPEAT(ROUNDS)
    {
        size_t room = opaque(16 + (size_t)repetition % 3 * 208);

        variable(room, 1001);
        aligned(room, 1002);
        aligned_and_variable(room, 1003);
    }
    return 0;
}
