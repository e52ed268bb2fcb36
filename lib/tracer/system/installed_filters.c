#include "tracer/system/installed_filters.h"

#include "tracer/system/wiped_page.h"

/* The kernel allows a thread's filters no more than MOST_INSTRUCTIONS in all. */
enum { MOST_FILTERS = 64, MOST_INSTRUCTIONS = 32768 };

/* Written under the lock, and read without it. A filter that was removed has no instructions. */
static struct sock_fprog filters[MOST_FILTERS];
static _Atomic size_t filter_count;
static struct sock_filter instructions[MOST_INSTRUCTIONS];
static size_t instruction_count;
static _Atomic bool has_overflowed;

static bool is_known(const struct sock_fprog *filter)
{
    for (const struct sock_fprog *known = filters; known < filters + filter_count; known++)
        if (known->len == filter->len && memcmp(known->filter, filter->filter, known->len * sizeof *known->filter) == 0)
            return true;
    return false;
}

bool filters_have_room(const struct sock_fprog *filter)
{
    return is_known(filter) || (filter_count < MOST_FILTERS && instruction_count + filter->len <= MOST_INSTRUCTIONS);
}

struct sock_fprog *filters_add(const struct sock_fprog *filter)
{
    if (!filters_have_room(filter))
        has_overflowed = true;
    if (has_overflowed || is_known(filter))
        return NULL;
    struct sock_fprog *copy = &filters[filter_count];

    *copy = (struct sock_fprog){filter->len, instructions + instruction_count};
    instruction_count += filter->len;
    memcpy(copy->filter, filter->filter, filter->len * sizeof *filter->filter);
    filter_count++;
    return copy;
}

void filters_remove(struct sock_fprog *copy)
{
    __atomic_store_n(&copy->len, 0, __ATOMIC_RELEASE);
}

static bool all_allow(const struct filter_call *call)
{
    for (size_t index = 0; index < filter_count; index++) {
        struct sock_fprog filter = {__atomic_load_n(&filters[index].len, __ATOMIC_ACQUIRE), filters[index].filter};

        if (filter.len && filter_judge(&filter, call) != FILTER_ALLOWS)
            return false;
    }
    return !has_overflowed;
}

bool filters_allow(long number)
{
    struct filter_call call = filter_any_call(number);

    return all_allow(&call);
}

static COLD bool allow_exactly(long number, const long *arguments)
{
    struct filter_call call = filter_any_call(number);

    memcpy(call.data.args, arguments, sizeof call.data.args);
    call.known_arguments = (1 << SYSTEM_CALL_ARGUMENTS) - 1;
    return all_allow(&call);
}

long system_call_filtered(long number, const long *arguments)
{
    long result = -1;

    filters_begin_calls();
    if (UNLIKELY(filter_count || has_overflowed) && !allow_exactly(number, arguments))
        errno = EPERM;
    else
        result = system_call_with(number, arguments);
    filters_end_calls();
    return result;
}

void filters_begin_calls(void)
{
    wiped_page->calls_under_way++;
}

void filters_end_calls(void)
{
    wiped_page->calls_under_way--;
}

void filters_wait_for_calls(void)
{
    enum { PAUSE_NS = 100000, MOST_PAUSES = 6000 };
    uint32_t unchanged = 0;
    const struct timespec pause = {.tv_nsec = PAUSE_NS};

    /* The new filter may forbid sleeping, but is not in force yet. */
    for (int pauses = 0; wiped_page->calls_under_way > 0 && pauses < MOST_PAUSES; pauses++)
        system_call_with(SYS_futex,
                         (const long[SYSTEM_CALL_ARGUMENTS]){(long)&unchanged, FUTEX_WAIT_PRIVATE, 0, (long)&pause});
}
