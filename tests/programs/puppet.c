/* Obeys one command from each line of its input, and then says "done". Between commands it sleeps in read and allocates
 * nothing, so counts are exact whenever a test attaches. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "puppet.h"

enum { MORE_THAN_A_BUFFER = 100000, MAPPING_SIZE = 1 << 16, MAX_WORKERS = 8 };

static void *(*volatile saved_malloc)(size_t);
static void *held[LEAKS];
static void *plugin;
static int workers[MAX_WORKERS];
static size_t worker_count;

/* The plugin `deep_binding` has a function of this name too. */
const char *whose_name(void);
const char *whose_name(void)
{
    return "the host's\n";
}

static void *leak(void *unused)
{
    LEAK(LEAKS, 71); /* @leak */
    return unused;
}

static void call_each_function(void)
{
    void *aligned = NULL;

    keep(calloc(2, 51));                           /* @calloc */
    void *block = keep(realloc(keep(NULL), 103));  /* @realloc-null */
    keep(realloc(block, 300000));                  /* @realloc */
    keep(reallocarray(NULL, 5, 21));               /* @reallocarray */
    CHECK(posix_memalign(&aligned, 64, 106) == 0); /* @posix_memalign */
    keep(aligned_alloc(64, 128));                  /* @aligned_alloc */
    keep(memalign(64, 107));                       /* @memalign */
    keep(valloc(108));                             /* @valloc */
    keep(pvalloc(109));                            /* @pvalloc */
    keep(strdup("123456789"));                     /* @strdup */
    CHECK(!keep(malloc(opaque(SIZE_MAX))) && errno == ENOMEM);
    char *pages = mmap(NULL, MAPPING_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); /* @mmap */
    CHECK(munmap(pages, MAPPING_SIZE / 2) == 0);
}

static void leak_through_libc_handle(void)
{
    void *libc = open_plugin("libc.so.6");
    void *(*allocate)(size_t) = dlsym(libc, "malloc");
    void (*release)(void *) = dlsym(libc, "free");

    REPEAT(LEAKS) keep(allocate(73));        /* @handle */
    REPEAT(LEAKS) release(keep(malloc(74))); /* @freed-by-handle */
}

/* It leaks for each byte that it is sent, and ends with its parent. */
static void start_worker(void)
{
    int pair[2];
    char byte = 0;

    CHECK(worker_count < MAX_WORKERS && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    if (fork() == 0) {
        close(pair[0]);
        while (write(pair[1], "", 1) == 1 && read(pair[1], &byte, 1) == 1)
            LEAK(LEAKS, 75); /* @worker */
        _exit(0);
    }
    close(pair[1]);
    CHECK(read(pair[0], &byte, 1) == 1);
    workers[worker_count++] = pair[0];
}

static void drive_workers(void)
{
    char byte = 0;

    for (size_t index = 0; index < worker_count; index++)
        CHECK(write(workers[index], "", 1) == 1 && read(workers[index], &byte, 1) == 1);
}

static void forbid(int call, unsigned action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(steps), steps}) == 0);
}

static bool allocate(const char *verb)
{
    if (is(verb, "leak"))
        leak(NULL);
    else if (is(verb, "thread"))
        join_thread(start_thread(leak, NULL, 0));
    else if (is(verb, "saved"))
        REPEAT(LEAKS) keep(saved_malloc(72)); /* @saved */
    else if (is(verb, "churn"))
        CHURN(MORE_THAN_A_BUFFER, 16); /* @churn */
    else if (is(verb, "family"))
        call_each_function();
    else if (is(verb, "handle"))
        leak_through_libc_handle();
    else if (is(verb, "hold"))
        REPEAT(LEAKS) held[repetition] = malloc(76); /* @hold */
    else if (is(verb, "grow"))
        REPEAT(LEAKS) held[repetition] = realloc(held[repetition], 7700); /* @grow */
    else if (is(verb, "release"))
        REPEAT(LEAKS) free(held[repetition]);
    else
        return false;
    return true;
}

static bool use_plugin(const char *verb, const char *path)
{
    if (is(verb, "open"))
        plugin = open_plugin(path);
    else if (is(verb, "open-deep-now"))
        CHECK((plugin = dlopen(path, RTLD_DEEPBIND | RTLD_NOW)));
    else if (is(verb, "open-deep-lazy"))
        CHECK((plugin = dlopen(path, RTLD_DEEPBIND | RTLD_LAZY)));
    else if (is(verb, "run"))
        run_plugin(plugin);
    else if (is(verb, "close"))
        CHECK(plugin && dlclose(plugin) == 0);
    else if (is(verb, "chdir"))
        CHECK(chdir(path) == 0);
    else if (is(verb, "no-dlerror"))
        CHECK(!dlerror());
    else
        return false;
    return true;
}

static bool restrict_self(const char *verb)
{
    if (is(verb, "close-all"))
        for (int descriptor = STDERR_FILENO + 1; descriptor < FD_SETSIZE; descriptor++)
            close(descriptor);
    else if (is(verb, "forbid-ptrace"))
        CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    else if (is(verb, "seccomp-strict"))
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    else if (is(verb, "seccomp-fatal"))
        forbid(SYS_socketpair, SECCOMP_RET_KILL_PROCESS);
    else if (is(verb, "seccomp-harmless"))
        forbid(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
    else if (is(verb, "seccomp-no-memfd"))
        forbid(SYS_memfd_create, SECCOMP_RET_ERRNO | EPERM);
    else
        return false;
    return true;
}

static void *obey(void *unused);

static void start_others(const char *verb, const char *path)
{
    if (is(verb, "worker")) {
        start_worker();
    } else if (is(verb, "workers")) {
        drive_workers();
    } else if (is(verb, "fork")) {
        pid_t child = fork();

        if (child == 0)
            _exit(leak(NULL) != NULL);
        CHECK(exit_code_of(child) == 0);
    } else if (is(verb, "exec")) {
        CHECK(execl(path, path, NULL) == 0);
    } else {
        CHECK(is(verb, "end-main-thread"));
        start_thread(obey, NULL, 0);
        pthread_exit(NULL);
    }
}

static void *obey(void *unused)
{
    struct order order;

    while (take_order(&order))
        if (!allocate(order.verb) && !use_plugin(order.verb, order.operand) && !restrict_self(order.verb))
            start_others(order.verb, order.operand);
    exit(PUPPET_STATUS);
    return unused;
}

int main(void)
{
    saved_malloc = malloc;
    obey(NULL);
}
