#include "tracer/system/system.h"

#include <string.h>
#include <sys/auxv.h>

#include "tracer/cpu.h"
#include "tracer/system/wiped_page.h"
#include "wire/parse.h"

static struct wiped_page before_start = {.generation = GENERATION_UNSTARTED};

struct wiped_page *wiped_page = &before_start;
struct wire_range system_own_memory[WIRE_OWN_RANGES];

/* Maps one page, unlocks it and grows it. Growing keeps it unlocked, so only one page ever counts as locked memory. */
static long map_unlocked(size_t size, int protection, int flags, int descriptor, off_t offset)
{
    size_t page_size = getauxval(AT_PAGESZ);
    long page = system_call(SYS_mmap, NULL, page_size, protection, flags, descriptor, offset);

    if (page == -1)
        return -1;
    system_call(SYS_munlock, page, page_size);
    long grown = system_call(SYS_mremap, page, page_size, size, MREMAP_MAYMOVE);
    if (grown == -1)
        system_call(SYS_munmap, page, page_size);
    return grown;
}

void *system_map_file(void *address, size_t size, int protection, int flags, int descriptor, off_t offset)
{
    long result = -1;

    if (wiped_page->may_lock_new_memory && !address)
        result = map_unlocked(size, protection, flags, descriptor, offset);
    if (result == -1)
        result = system_call(SYS_mmap, address, size, protection, flags, descriptor, offset);
    return result == -1 ? NULL : (void *)result;
}

void *system_own(void *address, size_t size)
{
    for (struct wire_range *range = system_own_memory; address && range < system_own_memory + WIRE_OWN_RANGES;
         range++) {
        if (!range->size || range->start == (uintptr_t)address) {
            *range = (struct wire_range){(uintptr_t)address, size};
            break;
        }
    }
    return address;
}

void system_unmap(void *address, size_t size)
{
    for (struct wire_range *range = system_own_memory; range < system_own_memory + WIRE_OWN_RANGES; range++)
        if (range->start == (uintptr_t)address)
            range->size = 0;
    system_call(SYS_munmap, address, size);
}

bool system_create_wiped_page(void)
{
    if (wiped_page != &before_start)
        return true;
    size_t size = getauxval(AT_PAGESZ);
    struct wiped_page *page = system_map(size);

    if (!page)
        return false;
    system_call(SYS_madvise, page, size, MADV_WIPEONFORK);
    /* The program may have called mlockall before an attach. If so the page is locked, and cannot be discarded. */
    page->may_lock_new_memory = system_call(SYS_madvise, page, size, MADV_DONTNEED) != 0 && errno == EINVAL;
    page->generation = GENERATION_OFF;
    wiped_page = page;
    return true;
}

size_t system_absolute_path(const char *path, char *absolute, size_t capacity)
{
    size_t length = 0;

    if (path[0] != '/' && system_call(SYS_getcwd, absolute, capacity - 1) > 0) {
        length = strlen(absolute);
        absolute[length++] = '/';
    }
    size_t added = strnlen(path, capacity - length - 1);
    memcpy(absolute + length, path, added);
    absolute[length + added] = '\0';
    return length + added;
}

char **system_find_entry(char *const *environment, const char *name)
{
    for (; environment && *environment; environment++) {
        const char *rest = wire_skip_prefix(*environment, name);

        if (rest && *rest == '=')
            return (char **)environment;
    }
    return NULL;
}

const char *system_find_variable(char *const *environment, const char *name)
{
    char **entry = system_find_entry(environment, name);

    return entry ? *entry + strlen(name) + 1 : NULL;
}

/* rt_sigprocmask reads its signal set before it checks the request, so its errno tells if the address is readable. */
static int try_to_read(uintptr_t address)
{
    enum { INVALID_REQUEST = -1 };
    KEEP_ERRNO;

    return address && system_call(SYS_rt_sigprocmask, INVALID_REQUEST, address, NULL, sizeof(uint64_t)) ? errno
                                                                                                        : EFAULT;
}

bool system_can_read(uintptr_t address)
{
    return try_to_read(address) == EINVAL;
}

bool system_may_be_readable(uintptr_t address)
{
    return try_to_read(address) != EFAULT;
}

bool system_is_signal_return(uintptr_t address)
{
    static const uint8_t code[] = {CPU_SIGNAL_RETURN_BYTES};

    return memcmp((const void *)address, code, sizeof code) == 0;
}
