#include "tracer/hooks/jemalloc_statistics.h"

#include "tracer/modules/allocator_code.h"
#include "tracer/modules/module_list.h"
#include "tracer/record/record.h"
#include "tracer/system/symbols.h"

/* Samples become rarer as the process ages. */
enum { SHORTEST_INTERVAL_NS = 50000000, SAMPLES_PER_AGE = 30 };
#define LONGEST_INTERVAL_NS UINT64_C(5000000000)

static int (*control)(const char *name, void *value, size_t *size, void *new_value, size_t new_size);
static uint64_t started_ns;
static _Atomic uint64_t due_ns;

void jemalloc_statistics_start(void)
{
    const struct module *module = session.attached ? NULL : module_list_find(allocator_code_library.start);

    control = module ? symbols_find(module->link_map, "mallctl") : NULL;
    started_ns = wire_monotonic_ns();
    due_ns = started_ns + SHORTEST_INTERVAL_NS;
}

static bool ask(struct wire_statistics *statistics)
{
    static const char *const names[WIRE_STATISTIC_COUNT] = {"stats.allocated", "stats.active", "stats.metadata",
                                                            "stats.resident", "stats.retained"};
    uint64_t epoch = 1;
    bool replied = control("epoch", NULL, NULL, &epoch, sizeof epoch) == 0;

    for (size_t index = 0; replied && index < WIRE_STATISTIC_COUNT; index++)
        replied = control(names[index], &statistics->bytes[index], &(size_t){sizeof(size_t)}, NULL, 0) == 0;
    return replied;
}

void jemalloc_statistics_record_if_due(const struct call *call)
{
    if (!control || call->outer_frame || range_contains(module_list_loader, call->caller) ||
        allocator_code_contains(call->caller))
        return;
    KEEP_ERRNO;
    struct wire_statistics statistics;
    uint64_t now = wire_monotonic_ns();
    uint64_t due = due_ns;
    uint64_t interval = MIN(MAX((now - started_ns) / SAMPLES_PER_AGE, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS);

    if (now >= due && atomic_compare_exchange_strong(&due_ns, &due, now + interval) && ask(&statistics))
        record_note(WIRE_STATISTICS, &statistics, sizeof statistics, NULL, 0);
}
