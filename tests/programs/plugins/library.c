#include "tests/programs/plugins/library.h"

#include "tests/programs/scenario.h"

void library_leak(size_t size)
{
    LEAK(LEAKS, size);
}

__attribute__((constructor)) static void library_start(void)
{
    CHURN(1, 5);
}
