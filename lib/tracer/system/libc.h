/* The few functions of libc's that the tracer needs, looked up in libc itself.
 *
 * Calling them by name would reach whatever is interposed before libc, such as a sanitizer or libfaketime, before that
 * is ready. libc.c also defines getauxval, clock_gettime, dl_iterate_phdr and pthread_self, hidden from the program, so
 * that the tracer can call those four as usual.
 *
 * This also keeps newer symbol versions out of the tracer. They would stop a child on an older glibc from starting. */
#pragma once

#include "tracer/system/system.h"

struct libc_functions {
    const struct link_map *link_map;
    int (*on_exit)(void (*handler)(int status, void *argument), void *argument);
    void (*finalize)(void *module);
    int (*fcloseall)(void);
    const char *single_threaded; /* NULL before glibc 2.32 */
    int (*register_atfork)(void (*prepare)(void), void (*parent)(void), void (*child)(void), void *module);
};

extern HIDDEN struct libc_functions libc;

/* Must run before anything above is used. It calls nothing outside the tracer. */
void libc_resolve(void);
