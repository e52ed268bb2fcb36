#include "daemon/decode/launches.h"

#include "base/mutex.h"
#include "process/timebase.h"
#include "process/watch.h"

enum {
    CANCEL_TIMEOUT_MS = 1000, /* for the record that says that the exec failed */
    HELLO_TIMEOUT_MS = 30000, /* for a program with no known obstacle to be loaded */
    HELLO_MEMORY_MS = 600000, /* a hello may be read before the launcher's record is */
    MAX_REPORTED = 10000,
};

struct expectation {
    struct launch launch;
    char *path;
    int64_t ms;
    bool ended;
};

struct launches {
    struct writer *writer;
    bool is_shared;
    pthread_mutex_t lock;
    VECTOR(struct expectation) expected;
    /* Two generations of pids. The older is dropped now and then, so that ended processes take no memory for ever. */
    struct map said_hello;
    struct map said_hello_earlier;
    int64_t next_forgetting_ms;
    struct interner reported;
};

struct launches *launches_create(struct writer *writer, bool is_shared)
{
    struct launches *launches = memory_allocate(1, sizeof *launches);

    launches->writer = writer;
    launches->is_shared = is_shared;
    pthread_mutex_init(&launches->lock, NULL);
    return launches;
}

void launches_destroy(struct launches *launches)
{
    VECTOR_EACH (expectation, &launches->expected)
        free(expectation->path);
    VECTOR_FREE(&launches->expected);
    map_deinit(&launches->said_hello);
    map_deinit(&launches->said_hello_earlier);
    interner_deinit(&launches->reported);
    free(launches);
}

void launches_expect(struct launches *launches, const struct launch *launch, const char *path)
{
    AUTO_LOCK(&launches->lock);
    *VECTOR_ADD(&launches->expected) = (struct expectation){*launch, text_copy(path), timebase_now_ms(), false};
}

static void drop(struct launches *launches, size_t index)
{
    free(launches->expected.items[index].path);
    launches->expected.items[index] = launches->expected.items[--launches->expected.count];
}

void launches_cancel(struct launches *launches, int32_t pid)
{
    AUTO_LOCK(&launches->lock);
    for (size_t index = launches->expected.count; index--;)
        if (launches->expected.items[index].launch.pid == pid)
            drop(launches, index);
}

static bool has_said_hello(const struct launches *launches, const struct expectation *expectation)
{
    uint32_t pid = (uint32_t)expectation->launch.pid;

    return map_get(&launches->said_hello, pid) || map_get(&launches->said_hello_earlier, pid);
}

static void forget_old_hellos(struct launches *launches)
{
    if (timebase_now_ms() < launches->next_forgetting_ms)
        return;
    launches->next_forgetting_ms = timebase_now_ms() + HELLO_MEMORY_MS;
    map_deinit(&launches->said_hello_earlier);
    launches->said_hello_earlier = launches->said_hello;
    launches->said_hello = (struct map){0};
    /* With unrelated launchers, each has entries of its own, so these would grow without end too. */
    if (launches->is_shared && launches->reported.strings.count > MAX_REPORTED)
        interner_deinit(&launches->reported);
}

void launches_note_hello(struct launches *launches, int32_t pid)
{
    AUTO_LOCK(&launches->lock);
    map_put(&launches->said_hello, (uint32_t)pid, 1);
}

static void report(struct launches *launches, const struct launch *launch, const char *path)
{
    size_t known = launches->reported.strings.count;
    AUTO_FREE char *key = text_format("%u %s", launches->is_shared ? launch->launcher_id : 0, path);

    if (interner_add_text(&launches->reported, key) <= known)
        return;
    writer_warn(
        launches->writer, launch->launcher_id, !launch->launcher_id, "%s was not traced: %s", path,
        launch->obstacle
            ? launch->obstacle
            : "it never reached memtrackd; it may have failed to start, had no memory or "
              "descriptors to spare, or run as another user or in a sandbox that hides the socket or libmemtrack.so");
}

void launches_report(struct launches *launches, const struct launch *launch, const char *path)
{
    AUTO_LOCK(&launches->lock);
    report(launches, launch, path);
}

void launches_check_lives(struct launches *launches)
{
    AUTO_LOCK(&launches->lock);
    VECTOR_EACH (expectation, &launches->expected)
        if (!has_said_hello(launches, expectation))
            expectation->ended = expectation->launch.pid <= 0 || process_has_ended(expectation->launch.pid);
}

bool launches_review(struct launches *launches, bool settled)
{
    AUTO_LOCK(&launches->lock);
    for (size_t index = launches->expected.count; index--;) {
        const struct expectation *expectation = &launches->expected.items[index];
        int64_t age_ms = timebase_now_ms() - expectation->ms;
        bool will_not_come = expectation->launch.obstacle || expectation->ended || age_ms > HELLO_TIMEOUT_MS;
        bool said_hello = has_said_hello(launches, expectation);

        if (!said_hello && !(will_not_come && (settled || age_ms > CANCEL_TIMEOUT_MS)))
            continue;
        /* With an obstacle, the hello came from a later program: a static one, say, ran one that is traced. */
        if (!said_hello || expectation->launch.obstacle)
            report(launches, &expectation->launch, expectation->path);
        drop(launches, index);
    }
    forget_old_hellos(launches);
    return launches->expected.count != 0;
}
