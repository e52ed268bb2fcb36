/* Replaces functions of libc's with some that end the process, as a sanitizer's do until it has started. It uses none
 * of them itself. */
#include <stdlib.h>
#include <unistd.h>

#define REPLACE(name)                                \
    void replacement_of_##name(void) __asm__(#name); \
    void replacement_of_##name(void)                 \
    {                                                \
        __builtin_trap();                            \
    }

// clang-format off
REPLACE(clock_gettime) REPLACE(close) REPLACE(dl_iterate_phdr) REPLACE(dlsym) REPLACE(getauxval) REPLACE(getenv)
REPLACE(getpid) REPLACE(memcmp) REPLACE(memcpy) REPLACE(memmove) REPLACE(memset) REPLACE(mincore) REPLACE(on_exit)
REPLACE(open) REPLACE(pthread_self) REPLACE(read) REPLACE(sigprocmask) REPLACE(strchr) REPLACE(strcmp) REPLACE(strlen)
REPLACE(strncmp) REPLACE(strnlen) REPLACE(strstr) REPLACE(syscall) REPLACE(sysconf)

int main(void)
// clang-format on
{
    static void *volatile kept;

    kept = malloc(1); /* @kept */
    return !kept;
}
