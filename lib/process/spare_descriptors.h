/* The daemon keeps descriptors open for each process and each binary. It leaves the last few unused, so that it can
 * still write the recording, read /proc, and accept a connection in order to refuse it with a reason. */
#pragma once

#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/memory.h"

#define SPARE_DESCRIPTORS_ADVICE "memtrackd ran out of descriptors; raise its limit with ulimit -n"

enum { SPARE_DESCRIPTORS = 16 };

/* Whether about `count` more descriptors can be opened, judged by the lowest free number, which a new one gets. */
static inline bool spare_descriptors_are_free(unsigned count)
{
    AUTO_CLOSE int lowest = eventfd(0, EFD_CLOEXEC);
    struct rlimit limit;

    return lowest >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)lowest + count <= limit.rlim_cur;
}
