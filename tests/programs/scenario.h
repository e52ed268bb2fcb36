/* What the scenarios share. A comment that starts with @ marks a line that a test looks up. */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define REPEAT(count) for (long repetition = 0; repetition < (count); repetition++)
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)

/* A function that is called as it is written, with no copy made for its callers. */
#ifdef __clang__
#define OPAQUE NOINLINE
#else
#define OPAQUE __attribute__((noipa))
#endif

/* Macros, so that the line that uses them owns the blocks. */
#define LEAK(count, size) REPEAT(count) keep(malloc(size))
#define CHURN(count, size) REPEAT(count) free(keep(malloc(size)))

enum { LEAKS = 100, CHECK_FAILED = 99 };

static inline void check(bool holds, const char *condition, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: failed: %s (errno %d)\n", file, line, condition, errno);
    _exit(CHECK_FAILED);
}

/* The compiler cannot tell what becomes of the block. */
static inline void *keep(void *block)
{
    __asm__ volatile("" : "+m"(block) : : "memory");
    return block;
}

/* After a call, this keeps it from becoming a jump. */
static inline void stay_on_stack(void)
{
    __asm__ volatile("" : : : "memory");
}

static inline bool is(const char *text, const char *expected)
{
    return strcmp(text, expected) == 0;
}

static inline size_t opaque(size_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

static inline char *map_pages(size_t size)
{
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(pages != MAP_FAILED);
    return (char *)pages;
}

/* A stack size of 0 is the default. */
static inline pthread_t start_thread(void *(*body)(void *), void *argument, size_t stack_size)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    CHECK(!stack_size || pthread_attr_setstacksize(&attributes, stack_size) == 0);
    CHECK(pthread_create(&thread, &attributes, body, argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

static inline void *join_thread(pthread_t thread)
{
    void *result = NULL;

    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline void start_threads(pthread_t *threads, size_t count, void *(*body)(void *), size_t stack_size)
{
    for (size_t index = 0; index < count; index++)
        threads[index] = start_thread(body, (void *)index, stack_size);
}

static inline void join_threads(const pthread_t *threads, size_t count)
{
    for (size_t index = 0; index < count; index++)
        join_thread(threads[index]);
}

static inline int exit_code_of(pid_t child)
{
    int status = 0;

    CHECK(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static inline void *open_plugin(const char *path)
{
    void *plugin = dlopen(path, RTLD_NOW);

    check(plugin, plugin ? "" : dlerror(), __FILE__, __LINE__);
    return plugin;
}

/* Every plugin that can be called has this function. */
#ifdef __cplusplus
extern "C" void plugin_run(void);
#else
void plugin_run(void);
#endif

static inline void run_plugin(void *plugin)
{
    void (*function)(void) = (void (*)(void))dlsym(plugin, "plugin_run");

    CHECK(function);
    function();
}

/* Allocates nothing, and may be called from a signal handler. */
static inline void say(const char *text)
{
    CHECK(write(STDOUT_FILENO, text, strlen(text)) == (ssize_t)strlen(text));
}

/* Says "waiting", and returns once the test sends a byte or closes the stream. */
static inline void wait_for_test(void)
{
    char byte = 0;

    say("waiting\n");
    while (read(STDIN_FILENO, &byte, 1) < 0)
        CHECK(errno == EINTR);
}
