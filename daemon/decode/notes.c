#include "daemon/decode/notes.h"

#include "base/secrets.h"
#include "process/program.h"
#include "process/timebase.h"
#include "store/tables/memory_history.h"

enum {
    MAX_MARK_LEAD_MS = 100,
    FEW_THREADS = 256,
    MOST_THREADS = 8192,
    MOST_LATE_COUNTER_SETS = 1 << 17,
    MOST_PARKED_THREADS = 1 << 17
};

/* Each thread has counter sets of its own, so a server that starts a thread for every request would fill the daemon's
 * memory. Past a limit, a new thread takes the number of the previous thread in its ring, which has ended. */
static void note_thread(struct note_decoder *notes, struct ring *ring, const struct wire_thread *thread)
{
    struct threads *threads = &notes->to.process->threads;
    uint32_t counter_sets = notes->to.accounts->counters.count;
    size_t count = threads->all.count;

    ring->thread = thread->known ? map_get(&threads->numbers, (uint32_t)thread->tid) : 0;
    if (ring->thread)
        return;
    if (count <= FEW_THREADS)
        notes->early_counter_sets = counter_sets;
    if (ring->reused_thread)
        warnings_add(&notes->to.process->warnings, false,
                     "it has started so many threads that later threads share their counters with ended ones; "
                     "figures by thread put those under the latest, and all other figures are exact");
    ring->thread = threads_add(threads, thread, ring->reused_thread, notes->to.accounts->ms);
    if (!ring->is_common &&
        (count >= MOST_THREADS || counter_sets - notes->early_counter_sets >= MOST_LATE_COUNTER_SETS))
        ring->reused_thread = ring->thread;
}

/* Each of the arguments ends with a NUL. The recording gets them joined by spaces, and with their secrets hidden. */
static void note_command(struct process_row *row, const char *arguments, size_t size)
{
    bool ends_with_nul = size && !arguments[size - 1];
    AUTO_FREE char *line = secrets_hide(arguments, ends_with_nul ? size - 1 : size);

    free((char *)row->command);
    row->command = text_format("%s%s", line, size == WIRE_MAX_TEXT ? "..." : "");
}

static bool note_load(struct note_decoder *notes, uint32_t thread, const struct wire_module *module, const char *path)
{
    bool is_opened = (module->flags & WIRE_MODULE_OPENED) && thread;

    if (module->build_id_size > WIRE_MAX_BUILD_ID)
        return false;
    patcher_load_module(&notes->patcher, module, path,
                        is_opened ? threads_get(&notes->to.process->threads, thread)->loader_stack_id : 0);
    return true;
}

static void set_exec(struct announced_end *end, const char *path, const char *obstacle)
{
    free(end->exec_path);
    end->exec_path = path ? text_copy(path) : NULL;
    end->exec_obstacle = obstacle;
    end->exec_ms = timebase_now_ms();
}

/* Returns why the program that is being started will not be traced, or NULL. */
static const char *find_obstacle(const struct traced_process *process, const struct wire_launch *launch,
                                 const char *path)
{
    if (launch->inheritance == WIRE_INHERITS_OTHER_DAEMON)
        return LAUNCH_NESTED_OBSTACLE;
    if (launch->inheritance == WIRE_INHERITS_SANDBOX)
        return LAUNCH_SANDBOX_OBSTACLE;
    if (launch->inheritance == WIRE_INHERITS_NO_FILE)
        return LAUNCH_NO_FILE_OBSTACLE;
    if (launch->inheritance != WIRE_INHERITS_TRACER)
        return process->flags.is_attached ? LAUNCH_ATTACH_OBSTACLE : LAUNCH_ENVIRONMENT_OBSTACLE;
    const char *obstacle = credentials_assume(process->user) ? program_obstacle(path) : NULL;
    credentials_drop();
    return obstacle;
}

static void note_launch(const struct decoder_links *to, const struct wire_launch *launch, const char *path)
{
    const char *obstacle = find_obstacle(to->process, launch, path);

    if (launch->pid == to->process->own_pid)
        set_exec(&to->process->end, path, obstacle);
    else
        launches_expect(to->launches, &(struct launch){to->process->row.id, launch->pid, obstacle}, path);
}

static void note_launch_failure(const struct decoder_links *to, int32_t pid)
{
    if (pid == to->process->own_pid)
        set_exec(&to->process->end, NULL, NULL);
    else
        launches_cancel(to->launches, pid);
}

/* Times are whole milliseconds. So that events before a mark have an earlier time than those after it, the accounts'
 * clock is put forward by one. Many marks in a row can put it no more than MAX_MARK_LEAD_MS ahead. */
static void note_mark(struct note_decoder *notes, const char *name)
{
    struct accounts *accounts = notes->to.accounts;

    if (notes->events_at_mark != accounts->chunk.now.events && accounts->ms < timebase_now_ms() + MAX_MARK_LEAD_MS)
        accounts_advance(accounts, accounts->ms + 1);
    notes->events_at_mark = accounts->chunk.now.events;
    batch_put_mark(notes->to.rows, &(struct mark_row){name, accounts->ms, accounts->process_id});
}

/* `text` is the function, a NUL, and the file. */
static bool note_python_place(struct traced_process *process, const struct wire_python_place *place, const char *text,
                              size_t size)
{
    if (!(place->frame & WIRE_PYTHON_FRAME) || strlen(text) == size)
        return false;
    process->flags.has_python = true;
    stack_resolver_add_python(&process->stacks, place->frame,
                              &(struct python_line){text, text + strlen(text) + 1, (uint32_t)place->line});
    return true;
}

static void note_statistics(const struct decoder_links *to, const struct wire_statistics *statistics)
{
    struct jemalloc_row row = {.ms = to->accounts->ms};

    _Static_assert(sizeof row.bytes == sizeof statistics->bytes, "the figures keep their order in the file");
    memcpy(row.bytes, statistics->bytes, sizeof row.bytes);
    batch_put_jemalloc(to->rows, to->process->row.id, &row);
}

static bool note_parked_thread(struct announced_end *end, const struct wire_parked *parked)
{
    if (end->threads.count == MOST_PARKED_THREADS)
        return false;
    struct held_thread *thread = VECTOR_ADD(&end->threads);

    _Static_assert(sizeof thread->registers == sizeof parked->registers, "both hold the same registers");
    *thread =
        (struct held_thread){.tid = (int32_t)parked->tid, .self = parked->self, .lowest_used = parked->lowest_used};
    memcpy(thread->registers, parked->registers, sizeof thread->registers);
    return true;
}

static void note_segment(const struct decoder_links *to, const struct wire_segment *segment, const char *path)
{
    const struct live_block *mapping = mappings_find(&to->accounts->mappings, segment->address);

    if (mapping && mapping->counter_set < BACKING_COUNTER_SET)
        segments_add(&to->process->segments, to->process->row.id, segment, path,
                     accounts_key(to->accounts, mapping)->stack_id);
}

/* An unpatched pool loses no records, since the memory that it takes from other heaps is recorded there. */
static void warn_of_unpatched(struct traced_process *process, const struct wire_problem *problem, const char *function)
{
    bool exported = problem->kind == WIRE_PROBLEM_UNPATCHED_BUT_EXPORTED;
    const struct loaded_module *module = modules_find_by_address(&process->modules, problem->address);

    process->flags.has_unpatched_calls |= problem->kind != WIRE_PROBLEM_UNPATCHED_IN_POOL;
    warnings_add(&process->warnings, problem->kind == WIRE_PROBLEM_UNPATCHED,
                 "blind spot: %s in %s was left alone because %s, so %s", function,
                 module ? modules_binary(&process->modules, module)->path : "an unknown module",
                 patch_refusal_text(problem->error_number),
                 exported ? "only calls through its exported name are recorded" : "its calls are missing");
}

/* Puts a problem that the tracer reports into words, as a warning. Returns false for an unknown kind. */
static bool note_problem(struct note_decoder *notes, const struct wire_problem *problem, const char *detail)
{
    struct traced_process *process = notes->to.process;
    struct warnings *warnings = &process->warnings;
    const char *reason = strerror(problem->error_number);

    if (problem->kind >= WIRE_PROBLEM_KINDS)
        return false;
    switch (problem->kind) {
    case WIRE_PROBLEM_NO_UNWINDER:
        warnings_add(warnings, true,
                     "stacks may be cut short, because libunwind could not be loaded (%s); install "
                     "libunwind8, or name its file in " WIRE_ENV_LIBUNWIND,
                     reason);
        break;
    case WIRE_PROBLEM_LOADER_LOCK_LOST:
        warnings_add(warnings, true,
                     "its stacks have one frame, because another thread held the loader's lock when it was forked");
        break;
    case WIRE_PROBLEM_CHILD_LOST:
        warnings_add(warnings, true,
                     "a forked child was not traced, because the daemon's socket could not be reached (%s); "
                     "the program may have changed its user or root, or run out of descriptors",
                     reason);
        break;
    case WIRE_PROBLEM_MODULE_LOST:
        warnings_add(warnings, true, "stacks end at %s, because the tracer had no memory to follow it (%s)", detail,
                     reason);
        break;
    case WIRE_PROBLEM_NO_REPLY:
        /* A reply that came too late is no loss if it had no patches. */
        if (notes->patcher.replied_with_patches)
            warnings_add(warnings, false,
                         "blind spot: memtrackd was too slow to send the patches of some modules, so the blocks of "
                         "their own allocators and pools are missing; record again when the machine is less busy");
        break;
    case WIRE_PROBLEM_NAMESPACE:
        warnings_add(warnings, true,
                     "blind spot: it has libraries in another namespace, from dlmopen or LD_AUDIT; those have their "
                     "own libc, so their blocks are missing");
        break;
    case WIRE_PROBLEM_PYTHON:
        warnings_add(warnings, false, "stacks have no Python frames, because %s", detail);
        break;
    case WIRE_PROBLEM_PYTHON_JIT:
        warnings_add(
            warnings, false,
            "Python's JIT is on, and the code that it compiles does not keep track of its line, so some blocks "
            "are blamed on an earlier line; for exact lines, record with PYTHON_JIT=0");
        break;
    case WIRE_PROBLEM_PYTHON_UNHOOKED:
        warnings_add(warnings, true,
                     "Python's allocator was replaced, as by tracemalloc.stop(), so later small objects show only as "
                     "mappings, and earlier ones stay live; attach again to see them");
        break;
    case WIRE_PROBLEM_MANY_HEAPS:
        warnings_add(warnings, true, "it has more than %d heaps, so the blocks of the later ones are missing",
                     WIRE_MAX_HEAPS);
        break;
    case WIRE_PROBLEM_LONG_NAME:
        warnings_add(warnings, false,
                     "a name was cut to its limit of %zu bytes, so it may stand for others too; shorten '%s'",
                     strlen(detail), detail);
        break;
    case WIRE_PROBLEM_SANDBOX:
        warnings_add(warnings, false, "it installed a seccomp filter, and the recording went on within that");
        process->flags.must_not_be_stopped |= problem->error_number != 0;
        break;
    case WIRE_PROBLEM_NO_SCAN:
        warnings_add(warnings, false, "its memory could not be scanned for lost blocks: %s", detail);
        break;
    case WIRE_PROBLEM_NOT_TRACED:
        warnings_add(warnings, true, "it ran untraced, because %s", detail);
        process->flags.has_detached = true;
        break;
    case WIRE_PROBLEM_STEPPED_ASIDE:
        warnings_add(warnings, true, "the tracer stepped aside, and the program went on untraced, because %s", detail);
        process->flags.has_detached = true;
        break;
    default:
        warn_of_unpatched(process, problem, detail);
    }
    return true;
}

/* A note is a structure, whose size this returns, and then a text. Most structures are one number. */
static size_t structure_size(enum wire_type type)
{
    static const size_t sizes[] = {
        [WIRE_THREAD] = sizeof(struct wire_thread),
        [WIRE_PYTHON_PLACE] = sizeof(struct wire_python_place),
        [WIRE_SAMPLED_HEAP] = sizeof(struct wire_sampled_heap),
        [WIRE_PARKED] = sizeof(struct wire_parked),
        [WIRE_STATISTICS] = sizeof(struct wire_statistics),
        [WIRE_SEGMENT] = sizeof(struct wire_segment),
        [WIRE_LOAD] = sizeof(struct wire_module),
        [WIRE_PROBLEM] = sizeof(struct wire_problem),
    };

    if (type == WIRE_COMMAND || type == WIRE_HOOKS || type == WIRE_MARK)
        return 0;
    return type < ARRAY_LENGTH(sizes) && sizes[type] ? sizes[type] : sizeof(uint64_t);
}

bool notes_decode(struct note_decoder *notes, struct ring *ring, union wire_header header, struct cursor body)
{
    struct traced_process *process = notes->to.process;
    struct accounts *accounts = notes->to.accounts;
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
        note_thread(notes, ring, &structure.thread);
        return true;
    case WIRE_COMMAND:
        note_command(&process->row, text, header.text_size);
        return true;
    case WIRE_LOAD:
        return note_load(notes, ring->thread, &structure.module, text);
    case WIRE_UNLOAD:
        if (modules_unload(&process->modules, structure.number, accounts->ms))
            stack_resolver_empty_caches(&process->stacks);
        return true;
    case WIRE_SYNC_REQUEST:
        /* A reply answers all earlier requests too. */
        process->end.teardown_request = 0;
        patcher_reply(&notes->patcher, notes->to.source, (uint32_t)structure.number);
        return true;
    case WIRE_LAUNCH:
        note_launch(&notes->to, &structure.launch, text);
        return true;
    case WIRE_LAUNCH_FAILED:
        note_launch_failure(&notes->to, (int32_t)structure.number);
        return true;
    case WIRE_EXIT:
        process->end.exit_code = (uint8_t)structure.number;
        return true;
    case WIRE_HOOKS:
        patcher_set_hooks(&notes->patcher, text);
        return true;
    case WIRE_HEAP:
        return structure.number < WIRE_KINDS && accounts_add_heap(accounts, text, structure.number);
    case WIRE_SAMPLED_HEAP:
        return accounts_sample_heap(accounts, structure.sampled.heap, structure.sampled.sample_bytes);
    case WIRE_PYTHON_PLACE:
        return note_python_place(process, &structure.place, text, header.text_size);
    case WIRE_MARK:
        note_mark(notes, text);
        return true;
    case WIRE_STATISTICS:
        note_statistics(&notes->to, &structure.statistics);
        return true;
    case WIRE_SEGMENT:
        note_segment(&notes->to, &structure.segment, text);
        return true;
    case WIRE_CHECKS:
        process->flags.is_checked = true;
        heap_errors_forget_frees(notes->to.errors);
        return true;
    case WIRE_SAMPLING:
        if (!accounts_sample_all(accounts, structure.number))
            return false;
        process->row.sample_bytes = structure.number;
        return true;
    case WIRE_FORK:
        process->flags.has_forked = true;
        return true;
    case WIRE_OWN_MEMORY:
        process->tracer_memory = structure.number;
        return true;
    case WIRE_PARKED:
        return note_parked_thread(&process->end, &structure.parked);
    case WIRE_TEARDOWN:
        process->end.teardown_request = structure.number;
        return true;
    case WIRE_SCAN:
        process->end.teardown_request = 0;
        process->end.scan_request = structure.number;
        return true;
    case WIRE_PAUSE:
        process->flags.has_paused = true;
        warnings_add(&process->warnings, false,
                     "it paused the recording, so the allocations made meanwhile are left out");
        return true;
    case WIRE_DETACH:
        process->flags.was_told_to_detach = true;
        process->flags.has_detached = true;
        return true;
    case WIRE_PROBLEM:
        return note_problem(notes, &structure.problem, text);
    default:
        return false;
    }
}
