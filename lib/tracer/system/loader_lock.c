#include "tracer/system/loader_lock.h"

#include <pthread.h>

#include "tracer/system/symbols.h"

bool loader_lock_is_lost;
static const pthread_mutex_t *lock;

/* The lock's offset differs between versions of glibc. It is the only recursive mutex in _rtld_global that is held. */
void loader_lock_find(void)
{
    struct range variables = {0};

    for (const struct link_map *link_map = _r_debug.r_map; link_map && !variables.size; link_map = link_map->l_next)
        variables = symbols_find_range(link_map, "_rtld_global");
    for (size_t offset = 0; !lock && offset + sizeof(pthread_mutex_t) <= variables.size;
         offset += _Alignof(pthread_mutex_t)) {
        const pthread_mutex_t *mutex = (const void *)(variables.start + offset);

        /* Before glibc 2.34, the loader only updates the count, and sets no owner, until libpthread has started. */
        if (mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE_NP && mutex->__data.__count == 1 &&
            mutex->__data.__owner == (mutex->__data.__lock ? system_tid() : 0))
            lock = mutex;
    }
}

void loader_lock_check_in_child(void)
{
    loader_lock_is_lost = lock && lock->__data.__lock;
}
