/* Linked against jemalloc. */
#include <jemalloc/jemalloc.h>

#include "scenario.h"

int main(void)
{
    REPEAT(LEAKS) keep(mallocx(3000000, MALLOCX_ALIGN(64)));      /* @leak */
    REPEAT(LEAKS) sdallocx(keep(mallocx(70, 0)), 70, 0);          /* @churn */
    REPEAT(LEAKS) dallocx(rallocx(keep(malloc(10)), 9000, 0), 0); /* @grow */
    return 0;
}
