/* A library with a worker thread, for Python to call through ctypes. Each function has a size of its own to ask for. */
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void pool_start(void);
EXPORTED void pool_run_unseen(size_t size);
EXPORTED void pool_run(size_t size);
EXPORTED void pool_run_as_rust(size_t size);
EXPORTED void pool_hold(void);
EXPORTED int pool_held(void);
EXPORTED void pool_release(void);
EXPORTED void pool_start_chores(void);
EXPORTED void pool_await_chores(int count);
EXPORTED void pool_run_during_chores(int count);

enum { TASK_SIZE = 777, CHORE_SIZE = 50021, PAUSE_US = 5000 };

static sem_t has_task;
static sem_t is_done;
static sem_t is_released;
static _Atomic size_t wanted_size;
static _Atomic int held_callers;
static _Atomic int chores;
static void *volatile kept;

static void *work(void *unused)
{
    while (sem_wait(&has_task) == 0) {
        kept = malloc(wanted_size);
        sem_post(&is_done);
    }
    return unused;
}

static void *do_chores(void *unused)
{
    while (usleep(PAUSE_US) == 0) {
        kept = malloc(CHORE_SIZE);
        chores++;
    }
    return unused;
}

/* As a real library does when it is called. */
static void make_task(void)
{
    void *volatile task = malloc(TASK_SIZE);

    free(task);
}

void pool_start(void)
{
    pthread_t thread;

    sem_init(&has_task, 0, 0);
    sem_init(&is_done, 0, 0);
    sem_init(&is_released, 0, 0);
    pthread_create(&thread, NULL, work, NULL);
}

/* Has the worker allocate, and leaves no record of the call. */
void pool_run_unseen(size_t size)
{
    wanted_size = size;
    sem_post(&has_task);
    sem_wait(&is_done);
}

void pool_run(size_t size)
{
    make_task();
    pool_run_unseen(size);
}

/* Allocates nothing, and waits as Rust's locks do. This wait ends at once, so it surely comes before the work. */
void pool_run_as_rust(size_t size)
{
    int word = 0;

    syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL, NULL, 0);
    pool_run_unseen(size);
}

/* Stays in the library until pool_release. */
void pool_hold(void)
{
    make_task();
    held_callers++;
    sem_wait(&is_released);
}

int pool_held(void)
{
    return held_callers;
}

void pool_release(void)
{
    sem_post(&is_released);
}

/* Starts a thread that allocates by itself, whoever is calling. */
void pool_start_chores(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, do_chores, NULL);
}

void pool_await_chores(int count)
{
    for (int goal = chores + count; chores < goal;)
        usleep(PAUSE_US);
}

void pool_run_during_chores(int count)
{
    make_task();
    pool_await_chores(count);
}
