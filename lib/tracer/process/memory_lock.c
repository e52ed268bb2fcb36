#include "tracer/process/memory_lock.h"

#include <sys/auxv.h>
#include <sys/resource.h>

#include "base/constants.h"
#include "tracer/system/installed_filters.h"
#include "tracer/system/line_reader.h"
#include "tracer/system/lock.h"
#include "tracer/system/wiped_page.h"
#include "wire/parse.h"

/* The end of the tracer's own module. The linker defines it. */
extern HIDDEN const char _end[];

/* Returns one of the tracer's mappings, in whole pages. The index WIRE_OWN_RANGES stands for its own module. */
static struct range own_range(size_t index)
{
    uintptr_t page_mask = getauxval(AT_PAGESZ) - 1;
    struct wire_range range = {(uintptr_t)&__ehdr_start, (uintptr_t)_end - (uintptr_t)&__ehdr_start};

    if (index < WIRE_OWN_RANGES)
        range = system_own_memory[index];
    return (struct range){range.start, (range.size + page_mask) & ~page_mask};
}

/* Returns the first part of a mapping that is not the tracer's, since the kernel merges neighbouring mappings. */
static struct range find_program_part(uintptr_t start, uintptr_t end)
{
    for (size_t index = 0; index <= WIRE_OWN_RANGES && start < end;) {
        struct range own = own_range(index++);

        if (range_contains(own, start)) {
            start = own.start + own.size;
            index = 0;
        }
    }
    for (size_t index = 0; index <= WIRE_OWN_RANGES; index++) {
        struct range own = own_range(index);

        if (own.size && own.start > start)
            end = MIN(end, own.start);
    }
    return (struct range){start, start < end ? end - start : 0};
}

/* Returns the size of the program's mappings, or 0 if they cannot be listed. With a `locking_call`, it locks them. */
static size_t visit_program_memory(long locking_call)
{
    static struct line_reader maps; /* under the lock */
    size_t total = 0;

    if (!line_reader_open(&maps, "/proc/self/maps"))
        return 0;
    for (const char *line = line_reader_next(&maps); line; line = line_reader_next(&maps)) {
        uintptr_t start = wire_parse_digits(&line, HEXADECIMAL);
        line++;
        uintptr_t end = wire_parse_digits(&line, HEXADECIMAL);

        /* [vsyscall] lies in the kernel's half, and does not count. */
        if ((intptr_t)start < 0)
            continue;
        for (struct range part = find_program_part(start, end); part.size; part = find_program_part(start, end)) {
            /* mlock reports an error for inaccessible pages, but still locks them. mlockall reports no such error. */
            if (locking_call)
                system_call(locking_call, part.start, part.size, MLOCK_ONFAULT);
            total += part.size;
            start = part.start + part.size;
        }
    }
    line_reader_close(&maps);
    return total;
}

static bool is_within_limit(size_t size)
{
    struct rlimit limit = {0};

    return system_call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit) == 0 && size <= limit.rlim_cur;
}

/* With MCL_ONFAULT, the first call makes the kernel check the flags and the right to lock, but loads no page. */
static bool lock_program_memory(int flags, size_t size)
{
    if (system_call(SYS_mlockall, flags | MCL_ONFAULT) != 0 && (errno != ENOMEM || !is_within_limit(size)))
        return false;
    if (flags & MCL_FUTURE)
        system_call(SYS_mlockall, flags & ~MCL_CURRENT);
    else
        system_call(SYS_munlockall);
    for (size_t index = 0; index <= WIRE_OWN_RANGES; index++)
        if (own_range(index).size)
            system_call(SYS_munlock, own_range(index).start, own_range(index).size);
    visit_program_memory(flags & MCL_ONFAULT ? SYS_mlock2 : SYS_mlock);
    return true;
}

static bool can_lock_in_parts(void)
{
    return filters_allow(SYS_mlockall) && filters_allow(SYS_munlockall) && filters_allow(SYS_mlock) &&
           filters_allow(SYS_mlock2);
}

long memory_lock_all(const struct libc_call *call)
{
    int flags = (int)call->arguments[0];

    if (flags & MCL_FUTURE)
        wiped_page->may_lock_new_memory = true;
    if ((flags & MCL_CURRENT) && can_lock_in_parts()) {
        KEEP_ERRNO;
        HOLD_LOCK;
        size_t size = visit_program_memory(0);

        if (size && lock_program_memory(flags, size))
            return 0;
    }
    return libc_call_forward(call);
}
