/* The values that a process has given to the kernel to get back later: the data of its epoll events and of its timers.
 * An event loop may keep its only pointer to a connection there. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

/* All zeros is empty. */
struct kernel_roots {
    VECTOR(uint64_t) values;
};

void kernel_roots_read(struct kernel_roots *roots, int32_t pid);
void kernel_roots_deinit(struct kernel_roots *roots);
