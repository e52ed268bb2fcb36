/* The tracer's system calls. It cannot use libc's wrappers: the program may have replaced them, some are hooked by the
 * tracer itself, and many are cancellation points, which malloc must never be. */
#pragma once

#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/system/compiler.h"
#include "wire/records.h"
#include "wire/system_call.h"

#ifndef MAP_FIXED_NOREPLACE
#define MAP_FIXED_NOREPLACE 0x100000
#endif

/* Every CPU's page size is a multiple of this, so an aligned run of this many bytes is readable as a whole or not. */
enum { SMALLEST_PAGE = 4096 };

/* The start of the tracer's own module. The linker defines it. */
extern HIDDEN const ElfW(Ehdr) __ehdr_start;

/* Returns NULL on failure. Unless an address is given, mlockall(MCL_FUTURE) does not apply to the mapping. */
void *system_map_file(void *address, size_t size, int protection, int flags, int descriptor, off_t offset);

/* The tracer's mappings. The daemon reads this list, to keep them out of the scan's roots and to account for them. */
extern HIDDEN struct wire_range system_own_memory[WIRE_OWN_RANGES];

/* Adds a mapping to that list, or updates its size. Returns `address`, which may be NULL. */
void *system_own(void *address, size_t size);
void system_unmap(void *address, size_t size);

static inline void *system_map(size_t size)
{
    return system_own(
        system_map_file(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0), size);
}

/* The first call maps the page of wiped_page.h, with GENERATION_OFF. No other thread may be in the tracer then. */
bool system_create_wiped_page(void);

static inline int system_open(const char *path)
{
    return (int)system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

static inline void system_close(int descriptor)
{
    system_call(SYS_close, descriptor);
}

static inline int32_t system_pid(void)
{
    return (int32_t)system_call(SYS_getpid);
}

static inline int32_t system_tid(void)
{
    return (int32_t)system_call(SYS_gettid);
}

/* Sleeps for less than a second, or until a signal comes. */
static inline void system_pause(long nanoseconds)
{
    uint32_t unchanged = 0;

    system_call(SYS_futex, &unchanged, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){.tv_nsec = nanoseconds});
}

/* An empty path means the descriptor itself. */
static inline bool system_stat(int descriptor, const char *path, struct stat *status)
{
    return system_call(SYS_newfstatat, descriptor, path, status, AT_EMPTY_PATH) == 0;
}

/* Writes the absolute form of `path`, cut to fit, and returns its length. */
size_t system_absolute_path(const char *path, char *absolute, size_t capacity);
/* Returns the variable's entry in `environment`, or NULL. */
char **system_find_entry(char *const *environment, const char *name);
/* Like getenv, for any environment. */
const char *system_find_variable(char *const *environment, const char *name);

/* Both ask the kernel whether a word can be read, and keep errno. If a sandbox forbids the question, the first returns
 * false and the second true. */
bool system_can_read(uintptr_t address);
bool system_may_be_readable(uintptr_t address);

enum { SIGNAL_RETURN_SIZE = 9 }; /* the most that any CPU needs */
/* Whether a signal handler returns to `address`, where SIGNAL_RETURN_SIZE bytes can be read. The frame after that holds
 * the interrupted instruction rather than a return address; walks add one to it, so that every frame is named by the
 * byte before it. */
bool system_is_signal_return(uintptr_t address);
