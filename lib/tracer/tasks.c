#include "tracer/tasks.h"

#include <dirent.h>
#include <string.h>
#include <time.h>

#include "tracer/lines.h"
#include "tracer/strings.h"

#define TASK_FOLDER "/proc/self/task/"

enum { LISTING_SIZE = 4096, NS_PER_SECOND = 1000000000 };

bool tasks_is_alone(void)
{
    enum { LINKS_OF_EMPTY_FOLDER = 2 };
    extern char __libc_single_threaded __attribute__((weak));
    struct stat status;

    if (system_stat(AT_FDCWD, TASK_FOLDER, &status))
        return status.st_nlink == LINKS_OF_EMPTY_FOLDER + 1;
    return &__libc_single_threaded && __libc_single_threaded;
}

bool tasks_visit(void (*visit)(int32_t tid, void *context), void *context)
{
    static _Alignas(struct dirent64) char listing[LISTING_SIZE];
    int folder = system_open(TASK_FOLDER);
    long size = -1;

    if (folder < 0)
        return false;
    while ((size = system_call(SYS_getdents64, folder, listing, sizeof listing)) > 0) {
        for (long offset = 0; offset < size;) {
            const struct dirent64 *entry = (const void *)(listing + offset);
            const char *name = entry->d_name;

            if (*name != '.')
                visit((int32_t)strings_parse_number(&name, 10), context);
            offset += entry->d_reclen;
        }
    }
    system_close(folder);
    return size == 0;
}

static const char *value_of(const char *line, const char *label)
{
    return strncmp(line, label, strlen(label)) == 0 ? line + strlen(label) : NULL;
}

struct task_status tasks_read_status(int32_t tid)
{
    static struct lines lines;
    char path[sizeof TASK_FOLDER "4294967295/status"];
    struct task_status status = {.state = TASK_GONE};

    stpcpy(strings_put_number(stpcpy(path, TASK_FOLDER), (uint32_t)tid), "/status");
    if (!lines_open(&lines, path)) {
        status.state = errno == ENOENT || errno == ESRCH ? TASK_GONE : TASK_BUSY;
        return status;
    }
    for (const char *line; (line = lines_next(&lines)) && !value_of(line, "Name:\tiou-");) {
        const char *state = value_of(line, "State:\t");
        const char *blocked = value_of(line, "SigBlk:\t");

        if (state && *state != 'Z' && *state != 'X')
            status.state = *state == 'S' ? TASK_ASLEEP : TASK_BUSY;
        if (blocked)
            status.blocked = strings_parse_number(&blocked, 16);
    }
    lines_close(&lines);
    return status;
}

uint64_t tasks_processor_ns(int32_t tid)
{
    /* This is how the kernel numbers the clock of a thread's processor time. */
    enum { KIND_BITS = 3, SCHEDULER_CLOCK_OF_THREAD = 6 };
    struct timespec used = {0};

    system_call(SYS_clock_gettime, (clockid_t)(~(uint32_t)tid << KIND_BITS | SCHEDULER_CLOCK_OF_THREAD), &used);
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}
