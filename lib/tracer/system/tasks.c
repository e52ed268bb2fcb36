#include "tracer/system/tasks.h"

#include <dirent.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "base/constants.h"
#include "tracer/system/libc.h"
#include "tracer/system/line_reader.h"
#include "tracer/system/strings.h"
#include "wire/parse.h"

#define TASK_FOLDER "/proc/self/task/"

enum { LISTING_SIZE = 4096 };

static struct line_reader lines;

bool tasks_is_alone(void)
{
    enum { LINKS_OF_EMPTY_FOLDER = 2 };
    struct stat status;

    if (system_stat(AT_FDCWD, TASK_FOLDER, &status))
        return status.st_nlink == LINKS_OF_EMPTY_FOLDER + 1;
    return libc.single_threaded && *libc.single_threaded;
}

/* /proc may still be that of an outer pid namespace, where the threads have other numbers. */
static bool is_listed_by_own_numbers(void)
{
    char link[sizeof "4294967295"] = "";
    const char *digits = link;

    return system_call(SYS_readlinkat, AT_FDCWD, "/proc/self", link, sizeof link - 1) < 0 ||
           wire_parse_digits(&digits, DECIMAL) == (uint64_t)system_pid();
}

void tasks_make_room(void)
{
    struct rlimit limit;

    if (system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, NULL, &limit) == 0)
        system_call(SYS_prlimit64, 0, RLIMIT_NOFILE, &((struct rlimit){limit.rlim_max, limit.rlim_max}), NULL);
}

bool tasks_visit(void (*visit)(struct task task, void *context), void *context)
{
    static _Alignas(struct dirent64) char listing[LISTING_SIZE];
    bool has_own_numbers = is_listed_by_own_numbers();
    int folder = system_open(TASK_FOLDER);
    long size = -1;

    if (folder < 0)
        return false;
    while ((size = system_call(SYS_getdents64, folder, listing, sizeof listing)) > 0) {
        for (long offset = 0; offset < size;) {
            const struct dirent64 *entry = (const void *)(listing + offset);
            const char *name = entry->d_name;
            int32_t number = (int32_t)wire_parse_digits(&name, DECIMAL);
            struct task task = {number, number};

            if (number && !has_own_numbers)
                task.tid = tasks_read_status(task).tid;
            if (task.tid)
                visit(task, context);
            offset += entry->d_reclen;
        }
    }
    system_close(folder);
    return size == 0;
}

static bool open_file(struct task task, const char *name)
{
    char path[sizeof TASK_FOLDER "4294967295/syscall"];

    stpcpy(strings_put_number(stpcpy(path, TASK_FOLDER), (uint32_t)task.listed), name);
    return line_reader_open(&lines, path);
}

struct task_status tasks_read_status(struct task task)
{
    struct task_status status = {.state = TASK_GONE};

    if (!open_file(task, "/status")) {
        status.state = errno == ENOENT || errno == ESRCH ? TASK_GONE : TASK_BUSY;
        return status;
    }
    for (const char *line = line_reader_next(&lines); line; line = line_reader_next(&lines)) {
        const char *state = wire_skip_prefix(line, "State:\t");
        const char *blocked = wire_skip_prefix(line, "SigBlk:\t");

        if (wire_skip_prefix(line, "Name:\tiou-"))
            break;
        if (state && *state != 'Z' && *state != 'X')
            status.state = *state == 'S' ? TASK_ASLEEP : TASK_BUSY;
        for (const char *numbers = wire_skip_prefix(line, "NSpid:"); numbers && *numbers == '\t';) {
            numbers++;
            status.tid = (int32_t)wire_parse_digits(&numbers, DECIMAL);
        }
        if (blocked)
            status.blocked = wire_parse_digits(&blocked, HEXADECIMAL);
    }
    line_reader_close(&lines);
    return status;
}

/* The line has the call's number, its arguments if there is a call, the stack pointer and the program counter. */
struct task_sleep tasks_read_sleep(struct task task)
{
    enum { MOST_VALUES = SYSTEM_CALL_ARGUMENTS + 2 };
    struct task_sleep sleep = {0};
    uint64_t values[MOST_VALUES];
    size_t count = 0;

    if (!open_file(task, "/syscall"))
        return sleep;
    const char *line = line_reader_next(&lines);
    bool awaits_signal = line && wire_parse_digits(&line, DECIMAL) == SYS_rt_sigtimedwait;
    for (line = line ? strstr(line, " 0x") : NULL; line && count < MOST_VALUES; line = strstr(line, " 0x")) {
        line += strlen(" 0x");
        values[count++] = wire_parse_digits(&line, HEXADECIMAL);
    }
    line_reader_close(&lines);
    if (count < 2)
        return sleep;
    sleep.stack_pointer = values[count - 2];
    if (awaits_signal && system_can_read(values[0]))
        memcpy(&sleep.awaited, (const void *)values[0], sizeof sleep.awaited);
    return sleep;
}

uint64_t tasks_processor_ns(int32_t tid)
{
    /* This is how the kernel numbers the clock of a thread's processor time. */
    enum { KIND_BITS = 3, SCHEDULER_CLOCK_OF_THREAD = 6 };
    struct timespec used = {0};

    system_call(SYS_clock_gettime, (clockid_t)(~(uint32_t)tid << KIND_BITS | SCHEDULER_CLOCK_OF_THREAD), &used);
    return (uint64_t)used.tv_sec * NS_PER_SECOND + (uint64_t)used.tv_nsec;
}
