#include "daemon/traced/threads.h"

#include <stdio.h>

#include "process/proc.h"
#include "process/timebase.h"

static void save(const struct threads *threads, uint32_t number)
{
    const struct known_thread *thread = threads_get(threads, number);

    batch_put_thread(threads->rows, &(struct thread_row){threads->process_id, number, thread->tid, thread->name,
                                                         thread->started_ms, thread->ended_ms});
}

/* False once a later thread has the same tid. */
static bool owns_tid(const struct threads *threads, uint32_t number)
{
    return map_get(&threads->numbers, (uint32_t)threads_get(threads, number)->tid) == number;
}

uint32_t threads_add(struct threads *threads, const struct wire_thread *thread, uint32_t reused_number, int64_t ms)
{
    uint32_t number = reused_number ? reused_number : (uint32_t)threads->all.count + 1;
    struct known_thread *known = VECTOR_AT(&threads->all, number - 1);

    if (reused_number && owns_tid(threads, number))
        map_remove(&threads->numbers, (uint32_t)known->tid);
    if (!reused_number || known->ended_ms != STORE_UNKNOWN)
        *VECTOR_ADD(&threads->living) = number;
    *known =
        (struct known_thread){.tid = thread->tid, .self = thread->self, .started_ms = ms, .ended_ms = STORE_UNKNOWN};
    memcpy(known->name, thread->name, sizeof known->name - 1);
    map_put(&threads->numbers, (uint32_t)thread->tid, number);
    save(threads, number);
    return number;
}

void threads_find_ended(struct threads *threads, int32_t pid)
{
    CLEANUP(pid_list_deinit) struct pid_list tids = {0};
    CLEANUP(map_deinit) struct map listed = {0};
    size_t kept = 0;

    proc_list_threads(pid, &tids);
    /* A thread with no memory means that the whole process is ending, which also shrinks its list. */
    if (!tids.count || !proc_status_number(tids.items[tids.count - 1], "VmSize"))
        return;
    VECTOR_EACH (tid, &tids)
        map_put(&listed, (uint32_t)*tid, 1);
    VECTOR_EACH (number, &threads->living) {
        struct known_thread *thread = threads_get(threads, *number);

        if (map_get(&listed, (uint32_t)thread->tid) && owns_tid(threads, *number)) {
            threads->living.items[kept++] = *number;
        } else {
            thread->ended_ms = timebase_now_ms();
            save(threads, *number);
        }
    }
    threads->living.count = kept;
}

void threads_update_name(struct threads *threads, uint32_t number, int32_t pid)
{
    struct known_thread *thread = threads_get(threads, number);
    AUTO_FREE char *name = proc_thread_name(pid, thread->tid);

    if (name && strcmp(name, thread->name) != 0) {
        snprintf(thread->name, sizeof thread->name, "%s", name);
        save(threads, number);
    }
}

void threads_deinit(struct threads *threads)
{
    VECTOR_FREE(&threads->all);
    VECTOR_FREE(&threads->living);
    map_deinit(&threads->numbers);
}
