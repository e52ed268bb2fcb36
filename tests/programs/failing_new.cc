/* A new that fails, with and without an exception, and then one that does not. */
#include <new>

#include "scenario.h"

int main()
{
    size_t too_much = opaque(SIZE_MAX / 2);

    CHECK(!keep(operator new(too_much, std::nothrow)));
    try {
        keep(operator new(too_much));
    } catch (const std::bad_alloc &) {
        say("bad_alloc\n");
    }
    keep(operator new(77)); /* @after */
    return 0;
}
