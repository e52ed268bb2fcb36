/* The tests link this with each allocator. New threads make the allocator map memory at their first call. */
#include "../scenario.h"

namespace
{

constexpr int THREADS = 8;
constexpr size_t LARGE = 8 << 20;

void *grow(void *unused)
{
    keep(operator new(LARGE));
    keep(malloc(LARGE));
    return unused;
}

} // namespace

int main()
{
    REPEAT(THREADS)
    {
        join_thread(start_thread(grow, nullptr, 0));
    }
    CHECK(mmap(nullptr, LARGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED); /* @mapping */
    say("grown\n");
    return 0;
}
