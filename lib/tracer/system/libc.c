#include "tracer/system/libc.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <time.h>

#include "tracer/system/symbols.h"

#define FORWARDED_FUNCTIONS(X) X(getauxval) X(dl_iterate_phdr) X(pthread_self)

struct libc_functions libc;

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    FORWARDED_FUNCTIONS(DECLARE)
#undef DECLARE
} forwarded;

/* Before glibc 2.31, libc's own function crashes until libc's constructor has run. */
static __typeof__(clock_gettime) *clock_in_vdso;

static void find_clock(void)
{
    for (const struct link_map *link_map = _r_debug.r_map; link_map && link_map != libc.link_map;
         link_map = link_map->l_next) {
        if (!clock_in_vdso)
            clock_in_vdso = symbols_find(link_map, "__vdso_clock_gettime");
        if (!clock_in_vdso)
            clock_in_vdso = symbols_find(link_map, "__kernel_clock_gettime");
    }
}

void libc_resolve(void)
{
    const struct link_map *link_map = _r_debug.r_map;

    /* libc is recognised by a function that no other library has a reason to define. */
    while (link_map->l_next && !symbols_find(link_map, "gnu_get_libc_release"))
        link_map = link_map->l_next;
    libc = (struct libc_functions){
        .link_map = link_map,
        .on_exit = symbols_find(link_map, "on_exit"),
        .finalize = symbols_find(link_map, "__cxa_finalize"),
        .fcloseall = symbols_find(link_map, "fcloseall"),
        .register_atfork = symbols_find(link_map, "__register_atfork"),
    };
    /* A program that uses the variable has its own copy. */
    libc.single_threaded = symbols_find(_r_debug.r_map, "__libc_single_threaded");
    if (!libc.single_threaded)
        libc.single_threaded = symbols_find(link_map, "__libc_single_threaded");
#define RESOLVE(name) forwarded.name = symbols_find(link_map, #name);
    FORWARDED_FUNCTIONS(RESOLVE)
#undef RESOLVE
    find_clock();
}

#define HIDE(name) ".hidden " #name "\n"
__asm__(FORWARDED_FUNCTIONS(HIDE) HIDE(clock_gettime));

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's own names for them are reserved */

unsigned long getauxval(unsigned long type)
{
    return forwarded.getauxval(type);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    return clock_in_vdso ? clock_in_vdso(clock, now) : (int)system_call(SYS_clock_gettime, clock, now);
}

/* libc lists the modules of its caller's namespace. The caller is still the tracer, so forwarding changes nothing. */
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *info, size_t size, void *context), void *context)
{
    return forwarded.dl_iterate_phdr(visit, context);
}

pthread_t pthread_self(void)
{
    return forwarded.pthread_self();
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
