#include "daemon/image/quota.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/units.h"

/* About what the daemon holds for each, with the spare room in its tables. */
enum {
    THREAD_BYTES = 512,
    MODULE_BYTES = 1 << 16,
    STACK_NODE_BYTES = 32,
    ADDRESS_BYTES = 128,
    COUNTER_SET_BYTES = 128,
    PYTHON_LINE_BYTES = 256,
};

struct charge {
    const char *subject;
    uint64_t bytes;
};

struct quota quota_make(uint64_t bytes)
{
    struct rlimit descriptors = {0};

    getrlimit(RLIMIT_NOFILE, &descriptors);
    return (struct quota){.bytes = bytes, .files = descriptors.rlim_cur / 2};
}

static bool check_memory(uint64_t limit, const struct ingest *ingest, struct error *error)
{
    const struct address_space *space = &ingest->space;
    const struct charge charges[] = {
        {"threads", ingest->threads.count * THREAD_BYTES},
        {"modules", MAX(space->binaries.count, space->modules.count) * MODULE_BYTES},
        {"stacks", space->added.nodes * STACK_NODE_BYTES + space->added.addresses * ADDRESS_BYTES +
                       (uint64_t)ingest->accounts.counter_set_count * COUNTER_SET_BYTES},
        {"Python lines", space->python_ids.count * PYTHON_LINE_BYTES + space->python_text_bytes},
    };
    const struct charge *largest = charges;
    uint64_t total = 0;

    for (const struct charge *charge = charges; charge < charges + ARRAY_LENGTH(charges); charge++) {
        total += charge->bytes;
        if (charge->bytes > largest->bytes)
            largest = charge;
    }
    if (total <= limit)
        return true;
    return error_set(error,
                     "it passed its quota of %s of the daemon's memory, mostly with %s; give 'memtrackd serve' a "
                     "larger --quota, or record it with a daemon of its own",
                     size_format(limit).text, largest->subject);
}

bool quota_check(struct quota quota, const struct ingest *ingest, struct error *error)
{
    if (quota.files && ingest->space.binaries.count > quota.files)
        return error_set(error,
                         "it passed its quota of %" PRIu64 " files with modules, which is half of the daemon's "
                         "descriptors; raise the daemon's limit with ulimit -n",
                         quota.files);
    return !quota.bytes || check_memory(quota.bytes, ingest, error);
}
