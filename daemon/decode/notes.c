/* The records that describe the process rather than its memory. */
#include <stdio.h>

#include "daemon/decode/command_line.h"
#include "daemon/decode/ingest.h"
#include "process/proc.h"
#include "process/program.h"
#include "store/inspections.h"

enum {
    MAX_MARK_LEAD_MS = 100,
    FEW_THREADS = 256,
    MOST_THREADS = 8192,
    MOST_LATE_COUNTER_SETS = 1 << 17,
    MOST_PARKED_THREADS = 1 << 17
};

static void save_thread(struct ingest *ingest, uint32_t number)
{
    const struct known_thread *thread = &ingest->threads.items[number - 1];

    batch_put_thread(&ingest->rows, &(struct thread_row){ingest->process.id, number, thread->tid, thread->name,
                                                         thread->started_ms, thread->ended_ms});
}

/* Each thread has counter sets of its own, so a thread for every request would fill the memory. Past a point, a new
 * thread takes the number of the last one in its ring, which has ended. */
static uint32_t choose_thread_number(struct ingest *ingest, struct ring *ring)
{
    size_t count = ingest->threads.count;

    if (count <= FEW_THREADS)
        ingest->early_counter_sets = ingest->accounts.counter_set_count;
    if (ring->shared_thread) {
        uint32_t tid = (uint32_t)ingest->threads.items[ring->shared_thread - 1].tid;

        if (map_get(&ingest->thread_numbers, tid) == ring->shared_thread)
            map_remove(&ingest->thread_numbers, tid);
        ingest_warn(ingest, false,
                    "it has started so many threads that later threads share their counters with ended ones; "
                    "figures by thread put those under the latest, and all other figures are exact");
        return ring->shared_thread;
    }
    VECTOR_ADD(&ingest->threads);
    if (!ring->is_common && (count >= MOST_THREADS ||
                             ingest->accounts.counter_set_count - ingest->early_counter_sets >= MOST_LATE_COUNTER_SETS))
        ring->shared_thread = (uint32_t)ingest->threads.count;
    return (uint32_t)ingest->threads.count;
}

static void note_thread(struct ingest *ingest, struct ring *ring, const struct wire_thread *introduction)
{
    ring->thread = introduction->known ? map_get(&ingest->thread_numbers, (uint32_t)introduction->tid) : 0;
    if (ring->thread)
        return;
    ring->thread = choose_thread_number(ingest, ring);
    struct known_thread *thread = &ingest->threads.items[ring->thread - 1];
    if (thread->ended_ms != STORE_UNKNOWN)
        *VECTOR_ADD(&ingest->living_threads) = ring->thread;
    *thread = (struct known_thread){.tid = introduction->tid,
                                    .self = introduction->self,
                                    .started_ms = ingest->accounts.ms,
                                    .ended_ms = STORE_UNKNOWN};
    memcpy(thread->name, introduction->name, sizeof thread->name - 1);
    map_put(&ingest->thread_numbers, (uint32_t)thread->tid, ring->thread);
    save_thread(ingest, ring->thread);
}

/* The list of a process that is ending is no guide: the kernel is ending its threads. */
static void notice_ended_threads(struct ingest *ingest)
{
    CLEANUP(pid_list_deinit) struct pid_list tids = {0};
    CLEANUP(map_deinit) struct map living = {0};
    size_t kept = 0;

    proc_list_threads(ingest->process.pid, &tids);
    if ((ingest->exit_code != STORE_UNKNOWN && !ingest->exit_scan.request) ||
        !proc_status_number(tids.count ? tids.items[tids.count - 1] : 0, "VmSize"))
        return;
    VECTOR_EACH (tid, &tids)
        map_put(&living, (uint32_t)*tid, 1);
    VECTOR_EACH (number, &ingest->living_threads) {
        struct known_thread *thread = &ingest->threads.items[*number - 1];

        if (map_get(&living, (uint32_t)thread->tid) &&
            map_get(&ingest->thread_numbers, (uint32_t)thread->tid) == *number) {
            ingest->living_threads.items[kept++] = *number;
        } else {
            thread->ended_ms = timebase_now_ms();
            save_thread(ingest, *number);
        }
    }
    ingest->living_threads.count = kept;
}

void ingest_review_threads(struct ingest *ingest, const struct rings *rings)
{
    /* In another PID namespace, its thread ids are not ours; and after an exec, the names are the next image's. */
    if (ingest->own_pid != ingest->process.pid || ingest->exec.path)
        return;
    if (ingest->living_threads.count > 1)
        notice_ended_threads(ingest);
    for (uint32_t index = 0; index < rings->count; index++) {
        uint32_t number = rings->rings[index] ? rings->rings[index]->thread : 0;
        struct known_thread *thread = number ? &ingest->threads.items[number - 1] : NULL;
        AUTO_FREE char *name = thread ? proc_thread_name(ingest->process.pid, thread->tid) : NULL;

        if (name && strcmp(name, thread->name) != 0) {
            snprintf(thread->name, sizeof thread->name, "%s", name);
            save_thread(ingest, number);
        }
    }
}

static void forget_own_exec(struct ingest *ingest)
{
    free(ingest->exec.path);
    ingest->exec = (struct own_exec){0};
}

static const char *find_obstacle(const struct ingest *ingest, const struct wire_launch *launch, const char *path)
{
    if (launch->inheritance == WIRE_INHERITS_OTHER_DAEMON)
        return LAUNCH_NESTED_OBSTACLE;
    if (launch->inheritance == WIRE_INHERITS_SANDBOX)
        return LAUNCH_SANDBOX_OBSTACLE;
    if (launch->inheritance == WIRE_INHERITS_NO_FILE)
        return LAUNCH_NO_FILE_OBSTACLE;
    if (launch->inheritance != WIRE_INHERITS_TRACER)
        return ingest->attached ? LAUNCH_ATTACH_OBSTACLE : LAUNCH_ENVIRONMENT_OBSTACLE;
    const char *obstacle = credentials_assume(ingest->user) ? program_obstacle(path) : NULL;
    credentials_drop();
    return obstacle;
}

static void note_launch(struct ingest *ingest, const struct wire_launch *launch, const char *path)
{
    const char *obstacle = find_obstacle(ingest, launch, path);

    if (launch->pid != ingest->own_pid) {
        launches_expect(ingest->services.launches,
                        &(struct launch){.launcher_id = ingest->process.id, .pid = launch->pid, .obstacle = obstacle},
                        path);
        return;
    }
    forget_own_exec(ingest);
    ingest->exec = (struct own_exec){text_copy(path), obstacle, timebase_now_ms()};
}

static void note_launch_failure(struct ingest *ingest, int32_t pid)
{
    if (pid == ingest->own_pid)
        forget_own_exec(ingest);
    else
        launches_cancel(ingest->services.launches, pid);
}

/* Times are whole milliseconds, so the process's clock is put forward to tell what is before the mark from what is
 * after. Many marks in a row must not run away with it. */
static void note_mark(struct ingest *ingest, const char *name)
{
    struct accounts *accounts = &ingest->accounts;

    if (ingest->events_at_mark != accounts->chunk.now.events && accounts->ms < timebase_now_ms() + MAX_MARK_LEAD_MS)
        accounts_advance(accounts, accounts->ms + 1);
    ingest->events_at_mark = accounts->chunk.now.events;
    batch_put_mark(&ingest->rows, &(struct mark_row){name, accounts->ms, ingest->process.id});
}

static bool note_python_place(struct ingest *ingest, const struct wire_python_place *place, const char *text,
                              size_t size)
{
    if (!(place->frame & WIRE_PYTHON_FRAME) || strlen(text) == size)
        return false;
    ingest->has_python = true;
    address_space_add_python(&ingest->space, place->frame,
                             &(struct python_line){text, text + strlen(text) + 1, (uint32_t)place->line});
    return true;
}

static void note_statistics(struct ingest *ingest, const struct wire_statistics *statistics)
{
    struct jemalloc_row row = {.ms = ingest->accounts.ms};

    _Static_assert(sizeof row.bytes == sizeof statistics->bytes, "the figures keep their order in the file");
    memcpy(row.bytes, statistics->bytes, sizeof row.bytes);
    batch_put_jemalloc(&ingest->rows, ingest->process.id, &row);
}

static bool note_parked_thread(struct ingest *ingest, const struct wire_parked *parked)
{
    if (ingest->exit_scan.threads.count == MOST_PARKED_THREADS)
        return false;
    struct held_thread *thread = VECTOR_ADD(&ingest->exit_scan.threads);

    _Static_assert(sizeof thread->registers == sizeof parked->registers, "they hold the same");
    *thread =
        (struct held_thread){.tid = (int32_t)parked->tid, .self = parked->self, .lowest_used = parked->lowest_used};
    memcpy(thread->registers, parked->registers, sizeof thread->registers);
    return true;
}

static void note_segment(struct ingest *ingest, const struct wire_segment *segment, const char *path)
{
    const struct live_block *mapping = mappings_find(&ingest->accounts.mappings, segment->address);

    if (mapping && mapping->counter_set < BACKING_COUNTER_SET)
        segments_add(&ingest->segments, ingest->process.id, segment, path,
                     accounts_counter_set(&ingest->accounts, mapping->counter_set)->key.stack_id);
}

static size_t structure_size(enum wire_type type)
{
    switch (type) {
    case WIRE_THREAD:
        return sizeof(struct wire_thread);
    case WIRE_COMMAND:
    case WIRE_HOOKS:
    case WIRE_MARK:
        return 0;
    case WIRE_PYTHON_PLACE:
        return sizeof(struct wire_python_place);
    case WIRE_SAMPLED_HEAP:
        return sizeof(struct wire_sampled_heap);
    case WIRE_PARKED:
        return sizeof(struct wire_parked);
    case WIRE_STATISTICS:
        return sizeof(struct wire_statistics);
    case WIRE_SEGMENT:
        return sizeof(struct wire_segment);
    case WIRE_LOAD:
        return sizeof(struct wire_module);
    case WIRE_PROBLEM:
        return sizeof(struct wire_problem);
    default:
        return sizeof(uint64_t);
    }
}

bool ingest_note(struct ingest *ingest, struct ring *ring, union wire_header header, struct cursor body)
{
    const void *structure_bytes = cursor_take(&body, structure_size(header.type));
    const void *text_bytes = cursor_take(&body, header.text_size);
    union {
        uint64_t number;
        struct wire_thread thread;
        struct wire_module module;
        struct wire_launch launch;
        struct wire_problem problem;
        struct wire_python_place place;
        struct wire_sampled_heap sampled;
        struct wire_parked parked;
        struct wire_segment segment;
        struct wire_statistics statistics;
    } structure = {0};

    if (body.failed)
        return false;
    AUTO_FREE char *text = memory_allocate(header.text_size + 1, 1);
    memcpy(text, text_bytes, header.text_size);
    memcpy(&structure, structure_bytes, structure_size(header.type));
    switch (header.type) {
    case WIRE_THREAD:
        note_thread(ingest, ring, &structure.thread);
        return true;
    case WIRE_COMMAND:
        free(ingest->command);
        ingest->command = command_line_format(text, header.text_size);
        ingest->process.command = ingest->command;
        return true;
    case WIRE_LOAD:
        if (structure.module.build_id_size > WIRE_MAX_BUILD_ID)
            return false;
        ingest_load(ingest, ring, &structure.module, text);
        return true;
    case WIRE_UNLOAD:
        address_space_unload(&ingest->space, structure.number, ingest->accounts.ms, &ingest->rows);
        return true;
    case WIRE_SYNC_REQUEST:
        ingest_reply(ingest, (uint32_t)structure.number);
        return true;
    case WIRE_LAUNCH:
        note_launch(ingest, &structure.launch, text);
        return true;
    case WIRE_LAUNCH_FAILED:
        note_launch_failure(ingest, (int32_t)structure.number);
        return true;
    case WIRE_EXIT:
        ingest->exit_code = (uint8_t)structure.number;
        return true;
    case WIRE_HOOKS:
        ingest_hooks(ingest, text);
        return true;
    case WIRE_HEAP:
        return structure.number < WIRE_KINDS && accounts_add_heap(&ingest->accounts, text, structure.number);
    case WIRE_SAMPLED_HEAP:
        return accounts_sample_heap(&ingest->accounts, structure.sampled.heap, structure.sampled.sample_bytes);
    case WIRE_PYTHON_PLACE:
        return note_python_place(ingest, &structure.place, text, header.text_size);
    case WIRE_MARK:
        note_mark(ingest, text);
        return true;
    case WIRE_STATISTICS:
        note_statistics(ingest, &structure.statistics);
        return true;
    case WIRE_SEGMENT:
        note_segment(ingest, &structure.segment, text);
        return true;
    case WIRE_CHECKS:
        misuse_start(&ingest->misuse, true);
        return true;
    case WIRE_SAMPLING:
        if (!accounts_sample_all(&ingest->accounts, structure.number))
            return false;
        ingest->process.sample_bytes = structure.number;
        return true;
    case WIRE_FORK:
        return ingest->has_forked = true;
    case WIRE_OWN_MEMORY:
        ingest->own_memory = structure.number;
        return true;
    case WIRE_PARKED:
        return note_parked_thread(ingest, &structure.parked);
    case WIRE_SCAN:
        ingest->exit_scan.request = structure.number;
        return true;
    case WIRE_PAUSE:
        ingest->has_unseen_blocks = true;
        ingest_warn(ingest, false, "it paused the recording, so the allocations made meanwhile are left out");
        return true;
    case WIRE_DETACH:
        return ingest->detached = true;
    case WIRE_PROBLEM:
        return ingest_problem(ingest, &structure.problem, text);
    default:
        return false;
    }
}
