/* Futexes that work across processes. */
#pragma once

#include <linux/futex.h>
#include <stdint.h>
#include <time.h>

#include "base/constants.h"
#include "wire/system_call.h"

/* Sleeps while the word is `expected`, until a wake-up, a signal or the timeout. */
static inline void wire_futex_wait(_Atomic uint32_t *word, uint32_t expected, long timeout_ms)
{
    struct timespec timeout = {timeout_ms / MS_PER_SECOND, timeout_ms % MS_PER_SECOND * NS_PER_MS};

    system_call(SYS_futex, word, FUTEX_WAIT, expected, &timeout, NULL, 0);
}

static inline void wire_futex_wake(_Atomic uint32_t *word)
{
    system_call(SYS_futex, word, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}
