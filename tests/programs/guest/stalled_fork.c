/* stalled_fork PLUGIN: while one thread stands in the middle of fork, behind the fork handlers, the main thread starts
 * a thread, maps memory through malloc from a new site, and loads a library. Only then may the fork go on.
 *
 * The fork waits for the lock on stdio's list of streams, which fflush(NULL) holds while it waits for a stream's. */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "../scenario.h"

enum { LARGE = 64 << 20, CHILD_SIZE = 4321 };

static _Atomic long waiting_tid;

static void *flush_all(void *unused)
{
    waiting_tid = syscall(SYS_gettid);
    fflush(NULL);
    return unused;
}

static void *fork_child(void *unused)
{
    waiting_tid = syscall(SYS_gettid);
    pid_t child = fork();
    if (child == 0) {
        LEAK(LEAKS, CHILD_SIZE); /* @child */
        _exit(0);
    }
    CHECK(exit_code_of(child) == 0);
    return unused;
}

/* A futex wait with no timeout. This uses no stream, since that needs the same lock. */
static bool is_blocked(long tid)
{
    char path[64];
    char text[256] = "";
    unsigned long timeout = 1;
    int number = 0;

    snprintf(path, sizeof path, "/proc/self/task/%ld/syscall", tid);
    int file = open(path, O_RDONLY);
    CHECK(file >= 0 && read(file, text, sizeof text - 1) > 0);
    close(file);
    return sscanf(text, "%d %*x %*x %*x %lx", &number, &timeout) == 2 && number == SYS_futex && !timeout; /* NOLINT */
}

static pthread_t start_and_let_block(void *(*body)(void *))
{
    waiting_tid = 0;
    pthread_t thread = start_thread(body, NULL, 0);
    while (!waiting_tid || !is_blocked(waiting_tid))
        usleep(1000);
    return thread;
}

static void *allocate(void *unused)
{
    free(keep(malloc(LARGE))); /* @large */
    return unused;
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    flockfile(stderr);
    pthread_t flusher = start_and_let_block(flush_all);
    pthread_t forker = start_and_let_block(fork_child);
    join_thread(start_thread(allocate, NULL, 0));
    run_plugin(open_plugin(arguments[1]));
    funlockfile(stderr);
    join_thread(flusher);
    join_thread(forker);
    puts("finished");
    return 0;
}
