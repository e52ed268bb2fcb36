/* libunwind cannot be loaded from the tracer's constructor, which runs before libc's, nor from inside a dlopen. So it
 * is loaded here, in case the program's first allocation is made by one. */
#include "tracer/entry/preload.h"
#include "tracer/lifecycle/forks.h"
#include "tracer/unwind/plain_libunwind.h"

/* The arguments differ between architectures, but there are at most seven, and each is a word. */
typedef int start_function(void *, void *, void *, void *, void *, void *, void *);
EXPORT start_function __libc_start_main;

int __libc_start_main(void *first, void *second, void *third, void *fourth, void *fifth, void *sixth, void *seventh)
{
    preload_ensure();
    start_function *start = real_find("__libc_start_main");

    if (forks_ensure_session())
        plain_libunwind_capture(&(struct call){0}, NULL, 0); /* with no frames wanted, this only loads it */
    return start(first, second, third, fourth, fifth, sixth, seventh);
}
