/* Holding a mutex for the rest of a block. A uv_mutex_t is one too. */
#pragma once

#include <pthread.h>

#include "base/compiler.h"

static inline void cleanup_unlock(pthread_mutex_t *const *mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* The value of a return statement is worked out before the mutex is unlocked. */
#define AUTO_LOCK(mutex)                                                 \
    CLEANUP(cleanup_unlock) pthread_mutex_t *const held_mutex = (mutex); \
    pthread_mutex_lock(held_mutex)
