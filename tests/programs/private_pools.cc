/* Pools of many shapes, for --hook. With an argument, it waits for the test first. */
#include "scenario.h"

enum { ARENA_SIZE = 1 << 20, SLOT_SIZE = 256 };

namespace store
{
struct Handle {
    void *data;
    size_t size;
    long context[3];
};

class Arena
{
  public:
    OPAQUE void *take(size_t size);
    OPAQUE void give(void *block);
    /* As in MXNet: a structure by pointer, and then by value. */
    OPAQUE void Alloc(Handle *handle);
    OPAQUE void Free(Handle handle);
    void destroy()
    {
        free(memory);
    }

  private:
    char *memory = nullptr;
    size_t used = 0;
    size_t given = 0;
};

void *Arena::take(size_t size)
{
    if (!memory)
        memory = (char *)malloc(ARENA_SIZE); /* @backing */
    CHECK(size <= SLOT_SIZE && used < ARENA_SIZE);
    return memory + (used += SLOT_SIZE);
}

void Arena::give(void *block)
{
    given += keep(block) != nullptr;
}

void Arena::Alloc(Handle *handle)
{
    handle->data = take(handle->size);
}

void Arena::Free(Handle handle)
{
    give(handle.data);
}
} // namespace store

struct Pair {
    void *block;
    long extra;
};

/* Its arguments are in vector registers and on the stack, and its result is in two registers. */
extern "C" OPAQUE Pair awkward_take(double scale, int size, long b, long c, long d, long e, long f, long g, long h)
{
    return {malloc((size_t)size), (long)(scale * (double)(b + c + d + e + f + g + h))};
}

static OPAQUE double awkward_give(void *block, double value)
{
    free(block);
    return value * 2;
}

int main(int count, char **)
{
    store::Arena kept;
    store::Arena handles;
    store::Arena destroyed;
    double total = 0;

    if (count > 1)
        wait_for_test();
    REPEAT(LEAKS) keep(kept.take(200));           /* @leak */
    REPEAT(LEAKS) kept.give(keep(kept.take(50))); /* @churn */
    REPEAT(LEAKS) keep(destroyed.take(30));       /* @destroyed */
    destroyed.destroy();
    REPEAT(LEAKS)
    {
        store::Handle handle = {nullptr, 120, {}};

        handles.Alloc(&handle); /* @handle */
        if (repetition % 2)
            handles.Free(handle);
    }
    REPEAT(LEAKS)
    {
        Pair pair = awkward_take(1.5, 77, 1, 2, 3, 4, 5, 6, repetition); /* @awkward */

        total += awkward_give(pair.block, (double)pair.extra);
    }
    printf("%.1f\n", total);
    return 0;
}
