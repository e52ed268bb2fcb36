#include "tracer/system/system.h"

#include <string.h>
#include <sys/auxv.h>

#include "tracer/system/wiped_page.h"

struct wire_range system_own_memory[WIRE_OWN_RANGES];

/* A mapping that grows stays as it is, so only its first page is ever held against the limit on locked memory. */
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
        range->size = range->start == (uintptr_t)address ? 0 : range->size;
    system_call(SYS_munmap, address, size);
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
    size_t length = strlen(name);

    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return (char **)environment;
    return NULL;
}

const char *system_find_variable(char *const *environment, const char *name)
{
    char **entry = system_find_entry(environment, name);

    return entry ? *entry + strlen(name) + 1 : NULL;
}

/* The kernel reads the signal set before it looks at the request, so the error says whether it could. */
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
    /* The system call rt_sigreturn. */
#ifdef __aarch64__
    static const uint8_t code[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
#else
    static const uint8_t code[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
#endif

    return memcmp((const void *)address, code, sizeof code) == 0;
}
