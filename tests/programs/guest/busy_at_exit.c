/* busy_at_exit WHAT HOW: ends with status 7 while WHAT could still run, once the test sends a byte.
 *
 * Whatever runs after that moment shows: it says so, or changes the count in the file `counter`. */
#include <alloca.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "../scenario.h"

enum { STATUS = 7, THREADS = 4, LARGE_WRITE = 1 << 20, SMALL_SIZE = 10, LARGE_SIZE = 500000, LOST_SIZE = 77 };

static _Atomic uint64_t *counter;
static _Atomic int started;

static void report_signal(int number)
{
    static const char text[] = "a handler ran\n";

    if (write(STDOUT_FILENO, text, sizeof text - 1) < 0)
        _exit(number);
}

static void *count_for_ever(void *unused)
{
    started++;
    for (;;)
        ++*counter;
    return unused;
}

/* Its blocks are known only to its registers and its stack, and one of them only to a block that realloc moves. */
static void *allocate(void *unused)
{
    void **holder = malloc(SMALL_SIZE);

    *holder = malloc(SMALL_SIZE);
    started++;
    for (;;) {
        ++*counter;
        holder = realloc(keep(realloc(holder, LARGE_SIZE)), SMALL_SIZE); /* NOLINT(bugprone-suspicious-realloc-usage) */
    }
    return unused;
}

static void *allocate_with_signals_blocked(void *unused)
{
    sigset_t all;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    return allocate(unused);
}

static void *hand_over_to_new_thread(void *unused)
{
    ++*counter;
    started++;
    pthread_detach(start_thread(hand_over_to_new_thread, NULL, 0));
    return unused;
}

static void *write_to_full_pipe(void *unused)
{
    static char bytes[LARGE_WRITE];
    int ends[2];

    CHECK(pipe(ends) == 0);
    started++;
    CHECK(write(ends[1], bytes, sizeof bytes) == sizeof bytes);
    return unused;
}

/* As the Go runtime can, which does not ask libc. */
static void *sleep_deaf_to_all(void *unused)
{
    CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t)) == 0);
    started++;
    pause();
    return unused;
}

static void *wait_for_every_signal(void *unused)
{
    sigset_t all;

    memset(&all, UINT8_MAX, sizeof all);
    started++;
    report_signal(sigwaitinfo(&all, NULL));
    return unused;
}

static void *sleep_with_useless_signal_stack(void *unused)
{
    enum { SIZE = 1 << 16 };
    char *stack = map_pages(SIZE);
    sigset_t all;

    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIZE}, NULL) == 0 && mprotect(stack, SIZE, PROT_NONE) == 0);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    started++;
    pause();
    return unused;
}

static void *sleep_at_end_of_stack(void *unused)
{
    enum { LEFT = 600 };
    pthread_attr_t attributes;
    void *lowest = NULL;
    size_t size = 0;

    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_getstack(&attributes, &lowest, &size);
    keep(alloca((size_t)((char *)&size - (char *)lowest) - LEFT));
    started++;
    pause();
    stay_on_stack();
    return unused;
}

static void start_others(const char *what)
{
    static const struct {
        const char *name;
        void *(*body)(void *);
    } kinds[] = {{"counting", count_for_ever},
                 {"allocating", allocate},
                 {"masked", allocate_with_signals_blocked},
                 {"starting", hand_over_to_new_thread},
                 {"writing", write_to_full_pipe},
                 {"deaf", sleep_deaf_to_all},
                 {"waiting", wait_for_every_signal},
                 {"useless-stack", sleep_with_useless_signal_stack},
                 {"full-stack", sleep_at_end_of_stack}};

    for (size_t index = 0; index < LENGTH(kinds); index++) {
        if (!is(what, kinds[index].name))
            continue;
        REPEAT(THREADS)
        start_thread(kinds[index].body, NULL, 0);
        while (started < THREADS)
            sched_yield();
    }
}

static void *exit_from_thread(void *unused)
{
    exit(STATUS);
    return unused;
}

static void *outlive_main(void *main_thread)
{
    join_thread((pthread_t)main_thread);
    return exit_from_thread(NULL);
}

static void use_all_descriptors(void)
{
    struct rlimit limit;

    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = STDERR_FILENO + 1;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

static int exit_at_once(void *unused)
{
    _exit(unused != NULL);
}

/* As Chromium's sandbox does. */
static void run_child_without_tls(void)
{
    enum { SIZE = 1 << 16 };
    char *stack = map_pages(SIZE);
    char *no_tls = map_pages(SIZE);

    CHECK(exit_code_of(clone(exit_at_once, stack + SIZE, CLONE_VM | CLONE_VFORK | CLONE_SETTLS | SIGCHLD, NULL, NULL,
                             no_tls)) == 0);
}

static NOINLINE void lose_blocks(void)
{
    LEAK(LEAKS, LOST_SIZE); /* @lost */
}

int main(int count, char **arguments)
{
    int file = open("counter", O_RDWR | O_CREAT, 0600);

    CHECK(count == 3 && ftruncate(file, sizeof *counter) == 0);
    counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    signal(SIGUSR1, report_signal);
    lose_blocks();
    start_others(arguments[1]);
    if (is(arguments[1], "child-without-tls"))
        run_child_without_tls();
    printf("%d\n", getpid());
    fflush(stdout);
    wait_for_test();
    printf("buffered\n");
    if (is(arguments[2], "no-descriptors"))
        use_all_descriptors();
    if (is(arguments[2], "last-thread")) {
        start_thread(outlive_main, (void *)pthread_self(), 0);
        pthread_exit(NULL);
    }
    if (is(arguments[2], "_exit"))
        _exit(STATUS);
    if (is(arguments[2], "quick_exit"))
        quick_exit(STATUS);
    if (is(arguments[2], "thread"))
        join_thread(start_thread(exit_from_thread, NULL, 0));
    return STATUS;
}
