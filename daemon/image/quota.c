#include "daemon/image/quota.h"

#include <inttypes.h>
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

static bool check_memory(uint64_t limit, const struct traced_process *process, uint64_t counter_sets,
                         struct error *error)
{
    const struct stack_resolver *stacks = &process->stacks;
    const struct charge charges[] = {
        {"threads", process->threads.all.count * THREAD_BYTES},
        {"modules", MAX(process->modules.binary_ids.count, process->modules.loaded.count) * MODULE_BYTES},
        {"stacks", stacks->added.nodes * STACK_NODE_BYTES + stacks->added.addresses * ADDRESS_BYTES +
                       counter_sets * COUNTER_SET_BYTES},
        {"Python lines", stacks->python_ids.count * PYTHON_LINE_BYTES + stacks->python_text_bytes},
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

bool quota_check(struct quota quota, const struct traced_process *process, uint64_t counter_sets, struct error *error)
{
    if (quota.files && process->modules.binary_ids.count > quota.files)
        return error_set(error,
                         "it passed its quota of %" PRIu64 " files with modules, which is half of the daemon's "
                         "descriptors; raise the daemon's limit with ulimit -n",
                         quota.files);
    return !quota.bytes || check_memory(quota.bytes, process, counter_sets, error);
}
