#include "process/spare_descriptors.h"

#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/memory.h"

/* A new descriptor has the lowest free number. */
bool spare_descriptors_are_free(unsigned count)
{
    AUTO_CLOSE int lowest = eventfd(0, EFD_CLOEXEC);
    struct rlimit limit;

    return lowest >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)lowest + count <= limit.rlim_cur;
}
