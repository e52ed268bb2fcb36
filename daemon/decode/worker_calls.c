#include "daemon/decode/worker_calls.h"

#include <sys/syscall.h>

#include "process/proc.h"
#include "process/timebase.h"

enum {
    QUIET_MS = 2000, /* a call in which no thread has allocated for this long is over */
    LOOK_INTERVAL_MS = 20,
    MOST_CALLS = 64,            /* with more threads in calls than this, workers get no line of Python */
    MOST_ADDED_NODES = 1 << 21, /* after this, only the stacks that were already made are given */
    MOST_REMEMBERED = 1 << 17,
    FEWEST_STRAY_ALLOCATIONS = 3,
};

struct python_call {
    uint32_t thread;
    uint32_t read_count; /* how many of the thread's stacks the next two fields are made from */
    uint32_t python_node;
    struct library_set libraries;
    int64_t worked_ms; /* when a worker last allocated in one of the libraries */
    /* What the kernel said at the latest look. */
    int64_t looked_ms;
    long most_waits; /* how often the thread may have blocked by the next look, if it stays in this call */
    /* The thread has left any call that it made before `left_ms`, by `left_by_ms` at the latest. */
    int64_t left_ms;
    int64_t left_by_ms;
};

struct known_stack {
    struct stack_outline outline;
    /* For a worker's stack: how often it allocated while some thread was calling its library, and while none was. */
    uint64_t called;
    uint64_t stray;
};

/* The result lasts until the next call. */
static struct known_stack *find_stack(struct worker_calls *calls, uint32_t stack_id)
{
    uint32_t number = map_get(&calls->stack_numbers, stack_id);

    if (!number) {
        if (calls->stacks.count >= MOST_REMEMBERED) {
            calls->stacks.count = 0;
            map_deinit(&calls->stack_numbers);
        }
        VECTOR_ADD(&calls->stacks)->outline =
            stack_table_outline_stack(calls->resolver->modules->stack_table, stack_id);
        number = map_number(&calls->stack_numbers, stack_id);
    }
    return &calls->stacks.items[number - 1];
}

static struct recent_stacks *stacks_of(const struct worker_calls *calls, const struct python_call *call)
{
    return &calls->threads.items[call->thread];
}

/* Gathers the libraries of the thread's latest stacks, as far back as those have the same line of Python. */
static void read_recent_stacks(struct worker_calls *calls, struct python_call *call)
{
    const struct recent_stacks *recent = stacks_of(calls, call);
    uint32_t unread = MIN(recent->count - call->read_count, RECENT_STACKS);

    for (uint32_t index = recent->count - unread; index != recent->count; index++) {
        const struct stack_outline *outline = &find_stack(calls, recent->stack_ids[index % RECENT_STACKS])->outline;

        if (outline->python_node != call->python_node)
            call->libraries.count = 0;
        call->python_node = outline->python_node;
        for (uint32_t library = 0; outline->python_node && library < outline->libraries.count; library++)
            library_set_add(&call->libraries, outline->libraries.binary_ids[library]);
    }
    call->read_count = recent->count;
}

static bool is_over(const struct worker_calls *calls, const struct python_call *call, int64_t ms)
{
    int64_t active_ms = stacks_of(calls, call)->ms;

    return ms - MAX(active_ms, call->worked_ms) > QUIET_MS || (call->left_ms > active_ms && ms > call->left_by_ms);
}

static void drop_ended_calls(struct worker_calls *calls, int64_t ms)
{
    for (size_t index = 0; index < calls->calls.count;) {
        struct python_call *call = &calls->calls.items[index];

        if (is_over(calls, call, ms)) {
            stacks_of(calls, call)->has_call = false;
            *call = calls->calls.items[--calls->calls.count];
        } else {
            index++;
        }
    }
}

static bool share_library(const struct library_set *one, const struct library_set *other)
{
    for (uint32_t index = 0; index < one->count; index++)
        if (library_set_has(other, one->binary_ids[index]))
            return true;
    return false;
}

static uint32_t find_common_line(struct worker_calls *calls, uint32_t one, uint32_t other)
{
    uint64_t key = map_key_of_pair(one, other);
    uint32_t known = map_get(&calls->common_lines, key);

    if (!known) {
        if (calls->common_lines.count >= MOST_REMEMBERED)
            map_deinit(&calls->common_lines);
        known = stack_table_find_common_line(calls->resolver->modules->stack_table, one, other) + 1;
        map_put(&calls->common_lines, key, known);
    }
    return known - 1;
}

/* Returns whether any thread is calling one of the libraries. `python_node` is then the Python frames that all such
 * threads have in common, or 0 if those say nothing. */
static bool find_callers(struct worker_calls *calls, struct library_set libraries, int64_t ms, uint32_t *python_node)
{
    bool is_called = false;

    VECTOR_EACH (call, &calls->calls) {
        read_recent_stacks(calls, call);
        if (!share_library(&call->libraries, &libraries))
            continue;
        call->worked_ms = ms;
        if (!is_called)
            *python_node = call->python_node;
        else if (*python_node && *python_node != call->python_node)
            *python_node = find_common_line(calls, *python_node, call->python_node);
        is_called = true;
    }
    return is_called;
}

static uint32_t graft(struct worker_calls *calls, uint32_t python_node, uint32_t stack_id)
{
    uint64_t key = map_key_of_pair(python_node, stack_id);
    uint32_t grafted = map_get(&calls->grafts, key);

    if (grafted || calls->added_nodes >= MOST_ADDED_NODES)
        return grafted ? grafted : stack_id;
    struct stack_table *stack_table = calls->resolver->modules->stack_table;
    stack_table_lock(stack_table);
    uint64_t before = stack_table_size(stack_table).nodes;
    grafted = stack_table_graft_stack(stack_table, python_node, stack_id);
    uint64_t added = stack_table_size(stack_table).nodes - before;
    stack_table_unlock(stack_table);
    calls->added_nodes += added;
    calls->resolver->added.nodes += added;
    map_put(&calls->grafts, key, grafted);
    return grafted;
}

/* Code that mostly allocates while nobody is calling its library does a job of its own, even during a call. */
static uint32_t attribute_to_caller(struct worker_calls *calls, struct worker_event event)
{
    struct library_set libraries = find_stack(calls, event.stack_id)->outline.libraries;
    uint32_t python_node = 0;

    if (!libraries.count)
        return event.stack_id;
    if (event.ms != calls->dropped_ms)
        drop_ended_calls(calls, event.ms);
    calls->dropped_ms = event.ms;
    if (calls->calls.count > MOST_CALLS)
        return event.stack_id;
    bool is_called = find_callers(calls, libraries, event.ms, &python_node);
    struct known_stack *stack = find_stack(calls, event.stack_id);
    if (is_called)
        stack->called++;
    else
        stack->stray++;
    if (!python_node || (stack->stray >= FEWEST_STRAY_ALLOCATIONS && stack->stray > stack->called))
        return event.stack_id;
    return graft(calls, python_node, event.stack_id);
}

uint32_t worker_calls_attribute_slowly(struct worker_calls *calls, struct worker_event event)
{
    struct recent_stacks *recent = VECTOR_AT(&calls->threads, event.thread);
    struct stack_outline outline = find_stack(calls, event.stack_id)->outline;

    /* A thread's number may pass to a later thread. */
    if (recent->tid != event.tid) {
        recent->tid = event.tid;
        recent->runs_only_python = event.is_main_thread;
    }
    recent->runs_only_python |= outline.is_started_by_python;
    bool is_worker = !recent->runs_only_python && !outline.python_node;
    if (!is_worker && !recent->has_call) {
        *VECTOR_ADD(&calls->calls) = (struct python_call){.thread = event.thread, .read_count = recent->count};
        recent->has_call = true;
    }
    /* This also ends the call of a worker that had called back into Python, and has now returned. */
    if (recent->has_call)
        recent_stacks_add(recent, event);
    return is_worker ? attribute_to_caller(calls, event) : event.stack_id;
}

/* A thread that waits for its workers spins or waits on a futex. Python sleeps and listens with these others. */
static bool is_sleep(long number)
{
    static const long sleeps[] = {
        SYS_nanosleep,       SYS_clock_nanosleep,
        SYS_pselect6,        SYS_ppoll,
        SYS_epoll_pwait,     SYS_accept,
        SYS_accept4,         SYS_recvfrom,
        SYS_wait4,           SYS_waitid,
        SYS_rt_sigtimedwait,
#ifdef SYS_select
        SYS_select,          SYS_poll,
        SYS_pause,           SYS_epoll_wait,
#endif
    };

    for (size_t index = 0; index < ARRAY_LENGTH(sleeps); index++)
        if (number == sleeps[index])
            return true;
    return false;
}

enum thread_state { THREAD_RUNNING, THREAD_WAITING, THREAD_ASLEEP };

/* A thread that the daemon may not look at counts as running. */
static enum thread_state read_state(int32_t pid, int32_t tid)
{
    AUTO_FREE char *name = text_format("task/%d/syscall", tid);
    AUTO_FREE char *line = proc_read(pid, name, NULL);
    char *rest = line;
    long number = line ? strtol(line, &rest, 0) : 0;

    if (rest == line)
        return THREAD_RUNNING;
    bool reads_input = number == SYS_read && strtol(rest, NULL, 0) == STDIN_FILENO;
    return is_sleep(number) || reads_input ? THREAD_ASLEEP : THREAD_WAITING;
}

/* A library with an allocator of its own can be called again and again with no record of it. A thread that has woken
 * and blocked again is then in a call that we know nothing about. */
static void look_at_caller(struct python_call *call, int32_t pid, int32_t tid, int64_t now_ms)
{
    enum thread_state state = read_state(pid, tid);
    long waits = proc_status_number(tid, "voluntary_ctxt_switches");

    if (state == THREAD_ASLEEP || (call->looked_ms && waits > call->most_waits)) {
        call->left_ms = state == THREAD_ASLEEP ? now_ms : call->looked_ms;
        call->left_by_ms = now_ms;
    }
    call->most_waits = state == THREAD_RUNNING ? waits + 1 : waits;
    call->looked_ms = now_ms;
}

/* What the kernel says is true now, so it applies only to records from now on, however far behind the decoder is. */
void worker_calls_look_at_callers(struct worker_calls *calls, int32_t pid)
{
    int64_t now_ms = calls->calls.count ? timebase_now_ms() : 0;

    VECTOR_EACH (call, &calls->calls) {
        const struct recent_stacks *recent = stacks_of(calls, call);
        bool workers_use_its_line = call->worked_ms >= recent->ms && now_ms - call->worked_ms <= QUIET_MS;

        if (workers_use_its_line && call->left_ms <= recent->ms && now_ms - call->looked_ms >= LOOK_INTERVAL_MS)
            look_at_caller(call, pid, recent->tid, now_ms);
    }
}

void worker_calls_deinit(struct worker_calls *calls)
{
    VECTOR_FREE(&calls->threads);
    VECTOR_FREE(&calls->calls);
    VECTOR_FREE(&calls->stacks);
    map_deinit(&calls->stack_numbers);
    map_deinit(&calls->common_lines);
    map_deinit(&calls->grafts);
}
