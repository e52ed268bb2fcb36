/* A process gives the kernel values to get back later: the data of its epoll events and of its timers. An event loop
 * may keep its only pointer to a connection there. */
#pragma once

#include <stdint.h>

typedef void kernel_root_visitor(uint64_t value, void *context);

/* `tid` is any living thread of the process. */
void kernel_roots_visit(int32_t tid, kernel_root_visitor *visit, void *context);
