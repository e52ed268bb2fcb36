/* Fails unless jemalloc serves its blocks. */
#include "scenario.h"

enum { SIZE = 4096 };

static uint64_t served_by_jemalloc(void)
{
    int (*control)(const char *, void *, size_t *, void *, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
    uint64_t bytes = 0;
    size_t size = sizeof bytes;

    CHECK(control && control("thread.allocated", &bytes, &size, NULL, 0) == 0);
    return bytes;
}

int main(void)
{
    uint64_t before = served_by_jemalloc();

    LEAK(LEAKS, SIZE); /* @leak */
    CHECK(served_by_jemalloc() - before == (uint64_t)LEAKS * SIZE);
    CHURN(3, 64 << 20); /* @huge */
    return 0;
}
