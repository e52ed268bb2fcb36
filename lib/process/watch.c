#include "process/watch.h"

#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/constants.h"
#include "process/proc.h"

/* These system calls are newer than the kernel headers of some systems. */
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum { FIELD_STATE = 3, FIELD_THREADS = 20, FIELD_EXIT_CODE = 52 };

/* The first version of the kernel's struct pidfd_info. */
struct pidfd_report {
    uint64_t mask;
    uint8_t identities[52];
    int32_t exit_code;
};

enum { PIDFD_REPORT_EXIT = 1 << 3 };
#define PIDFD_GET_REPORT _IOWR(0xff, 11, struct pidfd_report)

struct exit_status exit_status_from_wait(int wait_status)
{
    return WIFSIGNALED(wait_status) ? (struct exit_status){-1, WTERMSIG(wait_status)}
                                    : (struct exit_status){WEXITSTATUS(wait_status), -1};
}

int process_open(int32_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

int process_copy_descriptor(int32_t pid, int descriptor)
{
    AUTO_CLOSE int pidfd = process_open(pid);

    return (int)syscall(SYS_pidfd_getfd, pidfd, descriptor, 0);
}

/* A main thread that has ended shows as a zombie even while other threads run, so the threads are counted too. */
static bool is_zombie(const char *line)
{
    const char *threads = proc_stat_field(line, FIELD_THREADS);

    return threads && *proc_stat_field(line, FIELD_STATE) == 'Z' && strtol(threads, NULL, DECIMAL) <= 1;
}

bool process_has_ended(int32_t pid)
{
    AUTO_FREE char *line = proc_read(pid, "stat", NULL);

    return line ? is_zombie(line) : kill(pid, 0) != 0 && errno == ESRCH;
}

struct exit_status process_exit_status(int32_t pid, int pidfd)
{
    AUTO_FREE char *line = proc_read(pid, "stat", NULL);
    const char *field = is_zombie(line) ? proc_stat_field(line, FIELD_EXIT_CODE) : NULL;
    int wait_status = field ? (int)strtol(field, NULL, DECIMAL) : 0;
    struct pidfd_report report = {.mask = PIDFD_REPORT_EXIT};

    /* The field also reads 0 for a process that we may not inspect. */
    if (wait_status)
        return exit_status_from_wait(wait_status);
    if (pidfd >= 0 && ioctl(pidfd, PIDFD_GET_REPORT, &report) == 0 && (report.mask & PIDFD_REPORT_EXIT))
        return exit_status_from_wait(report.exit_code);
    return EXIT_STATUS_UNKNOWN;
}
