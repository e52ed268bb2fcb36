#include "daemon/image/image.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/say.h"
#include "daemon/image/idleness.h"
#include "daemon/inspect/inspector.h"
#include "process/proc.h"

enum {
    POLL_INTERVAL_MS = 50,
    LONGEST_SLEEP_MS = 30000, /* the kernel may reclaim or unshare the pages of a process that does not run */
    STACK_SIZE = 1 << 20,     /* too small to be given a huge page */
    FIRST_SAVE_MS = 100,
    COUNTER_SETS_FOR_EARLY_UPDATE = 1 << 16,
    SAVE_INTERVAL_MS = 1000,
    HISTORY_BATCH_BYTES = 1 << 16,
    /* An exec that fails says so within this time. */
    EXEC_TIMEOUT_MS = 1000,
    DRAIN_TIMEOUT_MS = 1000, /* a process that runs on may never let its stream empty */
};

struct image {
    struct wire_hello hello;
    uv_async_t *on_done;
    struct quota quota;
    uv_thread_t thread;
    bool has_thread;
    struct exit_status status; /* both set before `ending` */
    int64_t ended_ms;
    _Atomic enum image_ending ending;
    _Atomic bool done;
    _Atomic uint64_t wanted_ticket;
    _Atomic uint64_t saved_ticket;
    _Atomic bool wants_scan;
    struct credentials user;
    struct inspected inspected;
    struct inspector inspector;
    bool is_corrupt;
    bool has_torn_goodbye; /* its stream ended in the middle of the flush that told of its exit or exec */

    struct rings rings;
    struct idleness idleness;
    _Atomic bool is_asleep;     /* for longer than POLL_INTERVAL_MS, so the event loop must watch the process */
    _Atomic bool awaits_sample; /* it will wake when the next one is due */
    int64_t last_sample_ms;     /* when a sample was last due */
    int64_t last_save_ms;       /* likewise for a save */
    int64_t next_save_ms;
    uint64_t save_round;
    bool has_hurried_sites;
    bool told_cut;
    bool told_gave_up;

    struct services services;
    struct source *source;
    struct decoder *decoder;
    struct traced_process process;
    struct accounts accounts;
    struct heap_errors errors;
    struct batch rows; /* for the next save */
};

static void save(struct image *image)
{
    if (image->process.stacks.saw_cut_stack && !image->told_cut)
        warnings_add(&image->process.warnings, false,
                     "some stacks are deeper than %d frames; their outer frames are replaced by [stack cut]",
                     WIRE_MAX_DEPTH);
    image->told_cut = image->process.stacks.saw_cut_stack;
    if (image->source->gave_up && !image->told_gave_up)
        warnings_add(&image->process.warnings, true,
                     "tracing stopped after %.1f s, because memtrackd was silent or stuck for too long; the program "
                     "went on untraced",
                     (double)image->accounts.ms / 1000);
    image->told_gave_up = image->source->gave_up;
    heap_errors_save(&image->errors, &image->rows);
    bool has_news = image->process.row.events != image->accounts.chunk.now.events || !image->has_hurried_sites;
    image->process.row.events = accounts_save(&image->accounts, &image->rows);
    batch_put_process(&image->rows, &image->process.row);
    writer_submit(image->services.writer, &image->rows, has_news ? image->process.row.id : 0);
    source_keeper_note_save(writer_sources(image->services.writer), &image->process.row,
                            image->accounts.heaps[HEAP_MALLOC].peak_bytes, image->process.flags.has_python);
}

static bool has_unsaved(const struct image *image)
{
    return image->rows.bytes.count || image->accounts.chunk.now.events != image->process.row.events ||
           image->source->gave_up != image->told_gave_up || image->accounts.failures.has_unsaved;
}

/* Picks up which threads have ended, and the names that threads were given after their first record. After an exec, the
 * kernel's list is that of the next image. During an exit, the kernel is ending the threads itself. */
static void review_threads(struct image *image)
{
    struct traced_process *process = &image->process;
    bool is_exiting = process->end.exit_code != STORE_UNKNOWN && !process->end.scan_request;

    if (!traced_process_shares_pids(process) || process->end.exec_path)
        return;
    if (process->threads.living.count > 1 && !is_exiting)
        threads_find_ended(&process->threads, process->row.pid);
    for (uint32_t index = 0; index < image->rings.count; index++)
        if (image->rings.rings[index] && image->rings.rings[index]->thread)
            threads_update_name(&process->threads, image->rings.rings[index]->thread, process->row.pid);
}

/* `ticket` is the one that was wanted before the last read. */
static void save_if_due(struct image *image, uint64_t ticket, bool drained)
{
    if (image->accounts.history.bytes.count >= HISTORY_BATCH_BYTES)
        writer_submit(image->services.writer, &image->accounts.history, 0);
    uint64_t round = writer_save_round(image->services.writer);
    bool is_urgent = inspector_has_urgent_news(&image->inspector);
    bool is_due = is_urgent || timebase_now_ms() >= image->next_save_ms ||
                  (round != image->save_round && ticket == image->saved_ticket);
    if ((is_due && !writer_is_held_up(image->services.writer)) || (drained && ticket != image->saved_ticket)) {
        image->save_round = round;
        review_threads(image);
        inspector_note_save(&image->inspector);
        if (has_unsaved(image))
            save(image);
        if (is_urgent)
            writer_request_commit(image->services.writer);
        image->last_save_ms = timebase_now_ms();
        image->next_save_ms = image->last_save_ms + SAVE_INTERVAL_MS;
        if (atomic_exchange(&image->saved_ticket, ticket) != ticket)
            uv_async_send(image->on_done);
    }
}

static bool merge(struct image *image, uint64_t horizon)
{
    return decoder_run(image->decoder, &image->rings, horizon, timebase_measure(image->hello.clock));
}

static void reply_to_scan(void *context, uint32_t request)
{
    struct source *source = ((struct image *)context)->source;

    source->methods->reply(source, request, NULL, 0);
}

/* For a process that stands still. */
static bool catch_up(void *context)
{
    struct image *image = context;
    struct source *source = image->source;
    enum source_result result = SOURCE_HAS_MORE;

    while (result == SOURCE_HAS_MORE && !image->is_corrupt) {
        result = source->methods->read(source, &image->rings);
        image->is_corrupt =
            result == SOURCE_CORRUPT || !merge(image, result == SOURCE_DRAINED ? UINT64_MAX : source->horizon);
    }
    review_threads(image);
    return !image->is_corrupt;
}

/* The counters of a process that is exiting are usually final, so its sites can be worked out during its scan. */
static void update_sites_early(struct image *image)
{
    if (image->accounts.counter_set_count < COUNTER_SETS_FOR_EARLY_UPDATE || writer_is_held_up(image->services.writer))
        return;
    save(image);
    image->has_hurried_sites = true;
    writer_update_sites_early(image->services.writer);
}

static void sample_if_due(struct image *image)
{
    int64_t now_ms = timebase_now_ms();

    if (now_ms >= image->inspector.next_sample_ms)
        image->last_sample_ms = now_ms;
    inspector_sample_if_due(&image->inspector);
}

static void inspect(struct image *image, bool is_wanted)
{
    if (image->process.end.scan_request)
        update_sites_early(image);
    if (is_wanted && !image->process.end.scan_request && image->hello.transport == WIRE_TRANSPORT_STREAM)
        warnings_add(
            &image->process.warnings, false,
            "it cannot be scanned while it runs, because a stream holds records back; use the shared transport");
    else if (is_wanted || image->process.end.scan_request)
        inspector_scan(&image->inspector);
    else
        sample_if_due(image);
}

static bool left_for_untraced_program(const struct image *image)
{
    return image->process.end.exec_obstacle && timebase_now_ms() - image->process.end.exec_ms > EXEC_TIMEOUT_MS;
}

/* A process that stands still is sampled and saved once more, so that the file has the state in which it stopped. */
static int choose_sleep_ms(const struct image *image)
{
    int64_t now_ms = timebase_now_ms();
    int64_t wake_ms = now_ms + LONGEST_SLEEP_MS;

    if (image->awaits_sample)
        wake_ms = MIN(wake_ms, image->inspector.next_sample_ms);
    if (image->last_save_ms <= image->idleness.since_ms || has_unsaved(image))
        wake_ms = MIN(wake_ms, image->next_save_ms);
    return (int)MAX(wake_ms - now_ms, POLL_INTERVAL_MS);
}

static void wait_for_records(struct image *image)
{
    struct source *source = image->source;

    if (inspector_is_alert(&image->inspector)) {
        source->methods->wait(source, INSPECTOR_ALERT_MS);
        return;
    }
    if (!idleness_look(&image->idleness, image->rings.words_received) || image->process.end.exec_obstacle) {
        source->methods->wait(source, POLL_INTERVAL_MS);
        return;
    }
    image->awaits_sample =
        image->last_sample_ms <= image->idleness.since_ms || sharing_is_stale(&image->inspector.sharing);
    int sleep_ms = choose_sleep_ms(image);
    rings_trim(&image->rings);
    if (sleep_ms == LONGEST_SLEEP_MS)
        source->methods->trim(source);
    image->is_asleep = true;
    source->methods->wait(source, sleep_ms);
    image->is_asleep = false;
}

static bool has_announced_end(const struct image *image)
{
    return image->process.end.exit_code != STORE_UNKNOWN || image->process.end.exec_path;
}

/* Returns whether the file has room for more. */
static bool wait_for_file(struct image *image)
{
    if (writer_wait_for_room(image->services.writer))
        return true;
    warnings_add(
        &image->process.warnings, true,
        "tracing stopped after %.1f s, because the recording's disk took nothing for %d s; the program went on "
        "untraced",
        (double)image->accounts.ms / 1000, WRITER_STALL_LIMIT_S);
    return false;
}

static bool enforce_quota(struct image *image)
{
    struct error error;

    if (quota_check(image->quota, &image->process, image->accounts.counter_set_count, &error))
        return true;
    say("dropped process %d: %s", image->process.row.pid, error.message);
    warnings_add(&image->process.warnings, true,
                 "tracing stopped after %.1f s, and the program went on untraced, because %s",
                 (double)image->accounts.ms / 1000, error.message);
    return false;
}

/* Returns how the image ended, or IMAGE_RUNNING if its records stopped making sense. */
static enum image_ending read_until_end(struct image *image)
{
    struct source *source = image->source;

    for (uint64_t merged = 0;;) {
        enum image_ending ending = image->ending;
        uint64_t ticket = image->wanted_ticket;
        bool wants_scan = atomic_exchange(&image->wants_scan, false);
        enum source_result result = source->methods->read(source, &image->rings);

        if (result == SOURCE_CORRUPT)
            return IMAGE_RUNNING;
        if (ending == IMAGE_ABANDONED &&
            (result == SOURCE_DRAINED || timebase_now_ms() - image->ended_ms > DRAIN_TIMEOUT_MS))
            return merge(image, source->horizon) ? ending : IMAGE_RUNNING;
        if (ending != IMAGE_RUNNING && result == SOURCE_DRAINED) {
            image->has_torn_goodbye = source->is_mid_flush && !has_announced_end(image);
            return merge(image, UINT64_MAX) ? ending : IMAGE_RUNNING;
        }
        if (source->horizon != merged && !merge(image, source->horizon))
            return IMAGE_RUNNING;
        merged = source->horizon;
        if (image->process.flags.has_detached || (image->process.flags.is_attached && source->gave_up))
            return IMAGE_DETACHED;
        if (!enforce_quota(image))
            return IMAGE_DETACHED;
        inspect(image, wants_scan);
        if (image->is_corrupt)
            return IMAGE_RUNNING;
        save_if_due(image, ticket, result == SOURCE_DRAINED);
        if (!wait_for_file(image))
            return IMAGE_DETACHED;
        if (result == SOURCE_HAS_MORE)
            continue;
        if (left_for_untraced_program(image))
            return IMAGE_REPLACED;
        wait_for_records(image);
    }
}

static void describe_ending(struct image *image, enum image_ending ending)
{
    struct process_row *process = &image->process.row;
    int64_t ended_ms = image->ending != IMAGE_RUNNING ? image->ended_ms : timebase_now_ms();
    bool said_goodbye = image->process.end.exit_code != STORE_UNKNOWN;

    process->ended_ms = ended_ms > image->accounts.ms ? ended_ms : image->accounts.ms;
    process->ending = ENDED_BY_DETACH;
    if (image->process.flags.has_detached || ending == IMAGE_DETACHED ||
        (ending == IMAGE_ABANDONED && image->process.flags.is_attached))
        return;
    if (ending == IMAGE_RUNNING) {
        if (image->process.user)
            say("dropped process %d: its records made no sense", process->pid);
        warnings_add(&image->process.warnings, true,
                     "tracing stopped after %.1f s, because its records made no sense; the program has "
                     "probably written over the tracer's memory",
                     (double)image->accounts.ms / 1000);
    } else if (ending == IMAGE_REPLACED || (image->process.end.exec_path && !said_goodbye && ending == IMAGE_EXITED)) {
        process->ending = ENDED_BY_EXEC;
        if (image->process.end.exec_obstacle || ending == IMAGE_EXITED)
            launches_report(image->services.launches,
                            &(struct launch){.launcher_id = process->id,
                                             .pid = process->pid,
                                             .obstacle = image->process.end.exec_obstacle},
                            image->process.end.exec_path);
    } else if (ending == IMAGE_EXITED) {
        process->ending = ENDED_BY_EXIT;
        process->signal = image->status.signal;
        process->exit_code = exit_status_is_known(image->status) ? image->status.code : image->process.end.exit_code;
        inspector_note_end(&image->inspector);
    } else {
        warnings_add(&image->process.warnings, true,
                     "memtrackd was stopped while this process was running, so the rest of its life is missing");
    }
    bool has_sent_all = has_announced_end(image) && !image->has_torn_goodbye;
    if (image->hello.transport == WIRE_TRANSPORT_STREAM && !has_sent_all &&
        (ending == IMAGE_EXITED || ending == IMAGE_REPLACED))
        warnings_add(&image->process.warnings, true,
                     "it ended without sending its last records, so the tail of the stream may be lost; "
                     "the shared transport loses none");
    if (image->process.end.scan_request)
        warnings_add(&image->process.warnings, false,
                     "its memory could not be scanned for lost blocks: it ended before the scan began");
}

static void describe_accuracy(struct image *image)
{
    const struct source *source = image->source;

    for (size_t heap = 0; heap < image->accounts.heap_count; heap++)
        if (image->accounts.states[heap].unseen_frees)
            warnings_add(&image->process.warnings, heap == HEAP_MALLOC,
                         "blind spot: %" PRIu64
                         " blocks of the heap %s were freed by calls that do not pass through the tracer, "
                         "so others may be shown as live that are not",
                         image->accounts.states[heap].unseen_frees, image->accounts.heaps[heap].name);
    if (source->stacks_checked)
        warnings_add(&image->process.warnings, source->stacks_different,
                     "self-check: %" PRIu64 " of %" PRIu64 " stacks differ from libunwind's", source->stacks_different,
                     source->stacks_checked);
}

static void finish(struct image *image)
{
    describe_accuracy(image);
    save(image);
    rings_deinit(&image->rings);
    decoder_destroy(image->decoder);
    heap_errors_deinit(&image->errors);
    accounts_deinit(&image->accounts);
    inspector_deinit(&image->inspector);
    traced_process_deinit(&image->process);
    credentials_deinit(&image->user);
    image->done = true;
    uv_async_send(image->on_done);
}

/* jemalloc's, which the fuzz target is built without. */
__attribute__((weak)) int mallctl(const char *name, void *old_value, size_t *old_size, void *value, size_t size);

/* The free blocks that jemalloc keeps for a thread would be most of what an idle process costs. */
static void turn_off_thread_cache(void)
{
    bool enabled = false;

    if (mallctl)
        mallctl("thread.tcache.enabled", NULL, NULL, &enabled, sizeof enabled);
}

static void record_image(void *argument)
{
    struct image *image = argument;

    turn_off_thread_cache();
    image->inspector = (struct inspector){
        .inspected = &image->inspected, .catch_up = catch_up, .reply = reply_to_scan, .context = image};
    inspector_start(&image->inspector);
    describe_ending(image, read_until_end(image));
    finish(image);
}

/* In another PID namespace, the pids that a process knows are not ours. */
static int32_t find_parent(const struct image_start *start)
{
    return start->hello.pid == start->pid ? start->hello.parent_pid : (int32_t)proc_status_number(start->pid, "PPid");
}

struct image *image_start(const struct services *services, const struct image_start *start)
{
    static const enum process_origin origins[] = {[WIRE_ORIGIN_EXEC] = STARTED_BY_EXEC,
                                                  [WIRE_ORIGIN_FORK] = STARTED_BY_FORK,
                                                  [WIRE_ORIGIN_ATTACH] = STARTED_BY_ATTACH};
    struct image *image = memory_allocate(1, sizeof *image);
    int64_t now_ms = timebase_now_ms();

    image->hello = start->hello;
    image->on_done = start->on_done;
    image->quota = start->quota;
    image->next_save_ms = now_ms + FIRST_SAVE_MS;
    image->services = *services;
    image->source = start->source;
    struct process_row row = {
        .id = start->process_id,
        .pid = start->pid,
        .parent_pid = find_parent(start),
        .origin = origins[start->hello.origin],
        .started_ms = now_ms,
        .ended_ms = STORE_UNKNOWN,
        .exit_code = STORE_UNKNOWN,
        .signal = STORE_UNKNOWN,
        .host = proc_host(),
        .rank = start->hello.rank < 0 ? STORE_UNKNOWN : start->hello.rank,
    };
    traced_process_init(&image->process, row, services->stack_table, &image->rows);
    image->process.own_pid = start->hello.pid;
    image->process.flags.is_attached = start->hello.attached;
    if (start->user) {
        credentials_copy(&image->user, start->user);
        image->process.user = &image->user;
    }
    accounts_init(&image->accounts, start->process_id, now_ms);
    image->accounts.chunk_events = writer_chunk_events(services->writer);
    heap_errors_init(&image->errors, &image->process, &image->accounts);
    image->decoder =
        decoder_create(&(struct decoder_links){&image->process, &image->accounts, &image->errors, &image->rows,
                                               start->source, services->planner, services->launches});
    image->inspected = (struct inspected){&image->process, &image->accounts, &image->errors, &image->rows};
    source_keeper_add_process(writer_sources(services->writer), &image->process.row, start->peer);
    idleness_init(&image->idleness, start->pid);
    /* From this thread, so that the file gets processes in the order of their ids. */
    batch_put_process(&image->rows, &image->process.row);
    if (start->hello.origin == WIRE_ORIGIN_ATTACH)
        warnings_add(&image->process.warnings, false,
                     "the recording began late: blocks from before the attach are not in it, and their frees are "
                     "counted apart");
    save(image);
    uv_thread_options_t options = {.flags = UV_THREAD_HAS_STACK_SIZE, .stack_size = STACK_SIZE};
    int failure = uv_thread_create_ex(&image->thread, &options, record_image, image);
    image->has_thread = !failure;
    if (failure) {
        warnings_add(&image->process.warnings, true,
                     "it was not traced, because memtrackd could not start a thread (%s)", uv_strerror(failure));
        image->process.row.ended_ms = now_ms;
        image->process.row.ending = ENDED_BY_DETACH;
        finish(image);
    }
    return image;
}

void image_end(struct image *image, enum image_ending ending, struct exit_status status)
{
    if (image_has_ended(image))
        return;
    image->status = status;
    image->ended_ms = timebase_now_ms();
    image->ending = ending;
    image->source->methods->interrupt(image->source);
}

bool image_resume(struct image *image, const struct wire_hello *hello, int socket)
{
    if (image->hello.transport != WIRE_TRANSPORT_STREAM || image->hello.token != hello->token ||
        image->hello.pid != hello->pid)
        return false;
    return stream_source_resume(image->source, socket);
}

void image_wake_if_needed(struct image *image)
{
    struct source *source = image->source;

    if (!image->is_asleep)
        return;
    bool needs_sample = !image->awaits_sample && sharing_is_stale(&image->inspector.sharing);
    if (needs_sample || source->methods->has_unannounced(source) || idleness_has_ended(&image->idleness))
        source->methods->interrupt(source);
}

void image_request_scan(struct image *image, uid_t uid)
{
    if (!image->process.user || uid == 0 || uid == image->user.uid)
        image->wants_scan = true;
}

void image_request_save(struct image *image, uint64_t ticket)
{
    image->wanted_ticket = ticket;
    image->source->methods->interrupt(image->source);
}

bool image_has_saved(const struct image *image, uint64_t ticket)
{
    return image->wanted_ticket < ticket || image->saved_ticket >= ticket || image->done;
}

bool image_has_ended(const struct image *image)
{
    return image->ending != IMAGE_RUNNING;
}

bool image_is_done(const struct image *image)
{
    return image->done;
}

void image_destroy(struct image *image)
{
    if (image->has_thread)
        uv_thread_join(&image->thread);
    image->source->methods->destroy(image->source);
    free(image);
}
