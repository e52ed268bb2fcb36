#include "daemon/image/image.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/say.h"
#include "daemon/inspect/inspector.h"
#include "process/proc.h"

enum {
    POLL_INTERVAL_MS = 50,
    LONGEST_SLEEP_MS = 30000, /* the kernel may reclaim or unshare the pages of a process that does not run */
    STACK_SIZE = 1 << 20,     /* too small to be given a huge page */
    FIRST_SAVE_MS = 100,
    SAVE_INTERVAL_MS = 1000,
    EXEC_TIMEOUT_MS = 1000,     /* an exec that fails says so within this time */
    DRAIN_TIMEOUT_MS = 1000,    /* a process that runs on may never let its stream empty */
    LONGEST_UNSAVED_MS = 10000, /* a request for a save waits this long for the last snapshot of an image */
    UNKNOWN_TIME = -1,          /* what clock_ns returns on failure */
};

/* What the event loop and the image's thread tell each other. */
struct mailbox {
    uv_async_t *on_done;
    struct exit_status status; /* this and `ended_ms` are set before `ending` */
    int64_t ended_ms;
    _Atomic enum image_ending ending;
    _Atomic uint64_t wanted_ticket;
    _Atomic uint64_t saved_ticket;
    _Atomic bool wants_scan;
    _Atomic bool is_asleep;     /* for longer than POLL_INTERVAL_MS, so the event loop must watch the process */
    _Atomic bool awaits_sample; /* the sleep ends when the next sample of the process's memory is due */
    _Atomic bool is_done;
};

struct schedule {
    int64_t last_sample_ms; /* when a sample was last due */
    int64_t last_save_ms;   /* when a save was last due */
    int64_t next_save_ms;
    uint64_t save_round; /* the writer's, as of the last save */
};

/* A process that uses no processor time records nothing, touches no page and renames no thread, so the image's thread
 * can sleep. Its processor clock is far cheaper to read than anything in /proc, so the event loop can watch hundreds.
 */
struct idleness {
    clockid_t clock;
    bool has_clock;
    _Atomic int64_t processor_ns; /* this and the next are as of the thread's last look */
    uint64_t words_received;
    int64_t since_ms; /* neither has changed since then */
};

struct image {
    struct wire_hello hello;
    struct credentials user;
    struct quota quota;
    struct launches *launches;
    uv_thread_t thread;
    bool has_thread;
    struct mailbox mailbox;
    struct schedule schedule;
    struct idleness idleness;
    struct pipeline pipeline;
    struct inspector inspector;
    struct snapshot_gate *snapshot_gate;
    struct snapshotter snapshotter;
    bool has_torn_last_flush; /* its stream ended in the middle of the flush that told of its exit or exec */
};

/* `ticket` is the one that was wanted before the last read. */
static void save_if_due(struct image *image, uint64_t ticket, bool is_drained)
{
    struct pipeline *pipeline = &image->pipeline;
    struct schedule *schedule = &image->schedule;
    bool is_requested = ticket != image->mailbox.saved_ticket;

    pipeline_save_history(pipeline);
    uint64_t round = writer_save_round(pipeline->writer);
    bool is_urgent = inspector_has_urgent_news(&image->inspector);
    bool is_due =
        is_urgent || timebase_now_ms() >= schedule->next_save_ms || (round != schedule->save_round && !is_requested);
    if (!(is_due && !writer_is_held_up(pipeline->writer)) && !(is_drained && is_requested))
        return;
    schedule->save_round = round;
    pipeline_review_threads(pipeline);
    inspector_note_save(&image->inspector);
    if (pipeline_has_unsaved(pipeline))
        pipeline_save(pipeline);
    if (is_urgent)
        writer_request_commit(pipeline->writer);
    schedule->last_save_ms = timebase_now_ms();
    schedule->next_save_ms = schedule->last_save_ms + SAVE_INTERVAL_MS;
    image->mailbox.saved_ticket = ticket;
    if (is_requested)
        uv_async_send(image->mailbox.on_done);
}

/* For the inspector, while the process is stopped: decodes all that it has recorded. */
static bool catch_up(void *context)
{
    struct pipeline *pipeline = context;

    for (bool is_drained = false; !is_drained && !pipeline->is_corrupt;) {
        is_drained = pipeline_read(pipeline);
        pipeline_decode(pipeline, is_drained ? UINT64_MAX : pipeline->source->complete_until);
    }
    pipeline_review_threads(pipeline);
    return !pipeline->is_corrupt;
}

static void reply_to_scan(void *context, uint32_t request)
{
    struct source *source = ((struct pipeline *)context)->source;

    source->methods->reply(source, request, NULL, 0);
}

/* For the thread of a snapshot. */
static void wake_up(void *context)
{
    struct source *source = context;

    source->methods->interrupt(source);
}

static void scan_or_sample(struct image *image, bool wants_scan)
{
    struct traced_process *process = &image->pipeline.process;

    if ((process->end.teardown_request || process->end.scan_request) && snapshotter_delays_end(&image->snapshotter))
        return;
    if (process->end.teardown_request) {
        reply_to_scan(&image->pipeline, (uint32_t)process->end.teardown_request);
        process->end.teardown_request = 0;
    }
    if (process->end.scan_request) {
        pipeline_update_sites_early(&image->pipeline);
        inspector_scan(&image->inspector);
    } else if (wants_scan && image->hello.transport == WIRE_TRANSPORT_STREAM) {
        warnings_add(
            &process->warnings, false,
            "it cannot be scanned while it runs, because a stream holds records back; use the shared transport");
    } else if (wants_scan) {
        inspector_scan(&image->inspector);
    } else {
        int64_t now_ms = timebase_now_ms();

        if (now_ms >= image->inspector.next_sample_ms)
            image->schedule.last_sample_ms = now_ms;
        inspector_sample_if_due(&image->inspector);
    }
}

static int64_t read_processor_ns(const struct idleness *idleness)
{
    return idleness->has_clock ? clock_ns(idleness->clock) : UNKNOWN_TIME;
}

/* Returns whether the process has done nothing since the last call. */
static bool stays_idle(struct idleness *idleness, uint64_t words_received)
{
    /* Reading the clock visits every thread, so a process that is plainly busy is spared it. */
    int64_t processor_ns = words_received == idleness->words_received ? read_processor_ns(idleness) : UNKNOWN_TIME;

    if (processor_ns != UNKNOWN_TIME && processor_ns == idleness->processor_ns)
        return true;
    idleness->processor_ns = processor_ns;
    idleness->words_received = words_received;
    idleness->since_ms = timebase_now_ms();
    return false;
}

/* An idle process is sampled and saved once more, so that the file has the state in which it stopped. */
static int choose_sleep_ms(const struct image *image)
{
    int64_t now_ms = timebase_now_ms();
    int64_t wake_ms = now_ms + LONGEST_SLEEP_MS;

    if (image->mailbox.awaits_sample)
        wake_ms = MIN(wake_ms, image->inspector.next_sample_ms);
    if (image->schedule.last_save_ms <= image->idleness.since_ms || pipeline_has_unsaved(&image->pipeline))
        wake_ms = MIN(wake_ms, image->schedule.next_save_ms);
    return (int)MAX(wake_ms - now_ms, POLL_INTERVAL_MS);
}

static void wait_for_records(struct image *image)
{
    struct source *source = image->pipeline.source;

    if (snapshot_runner_has_work(&image->snapshotter.runner))
        return;
    if (inspector_is_alert(&image->inspector) || snapshotter_is_alert(&image->snapshotter)) {
        source->methods->wait(source, INSPECTOR_ALERT_MS);
        return;
    }
    if (!stays_idle(&image->idleness, image->pipeline.rings.words_received) ||
        image->pipeline.process.end.exec_obstacle || snapshotter_is_active(&image->snapshotter)) {
        source->methods->wait(source, POLL_INTERVAL_MS);
        return;
    }
    image->mailbox.awaits_sample =
        image->schedule.last_sample_ms <= image->idleness.since_ms || rss_sampler_is_stale(&image->inspector.sampler);
    int sleep_ms = choose_sleep_ms(image);
    rings_trim(&image->pipeline.rings);
    if (sleep_ms == LONGEST_SLEEP_MS)
        source->methods->trim(source);
    image->mailbox.is_asleep = true;
    source->methods->wait(source, sleep_ms);
    image->mailbox.is_asleep = false;
}

static bool has_announced_end(const struct announced_end *end)
{
    return end->exit_code != STORE_UNKNOWN || end->exec_path;
}

/* Returns whether the file has room for more. */
static bool wait_for_file(struct pipeline *pipeline)
{
    if (writer_wait_for_room(pipeline->writer))
        return true;
    AUTO_FREE char *reason = text_format(
        "because the recording's disk took nothing for %d s; the program went on untraced", WRITER_STALL_LIMIT_S);
    pipeline_warn_of_stop(pipeline, reason);
    return false;
}

static bool enforce_quota(struct quota quota, struct pipeline *pipeline)
{
    struct error error;

    if (quota_check(quota, &pipeline->process, pipeline->accounts.counters.count, &error))
        return true;
    say("dropped process %d: %s", pipeline->process.row.pid, error.message);
    error_prefix(&error, "and the program went on untraced, because ");
    pipeline_warn_of_stop(pipeline, error.message);
    return false;
}

/* Returns how the image ended, unless the pipeline is corrupt. */
static enum image_ending read_until_end(struct image *image)
{
    struct pipeline *pipeline = &image->pipeline;
    const struct traced_process *process = &pipeline->process;
    const struct source *source = pipeline->source;

    for (uint64_t decoded_until = 0;;) {
        /* Taken before the read, which then has all that happened before these were set. */
        enum image_ending ending = image->mailbox.ending;
        uint64_t ticket = image->mailbox.wanted_ticket;
        bool wants_scan = atomic_exchange(&image->mailbox.wants_scan, false);
        bool is_drained = pipeline_read(pipeline);

        if (ending == IMAGE_ABANDONED &&
            (is_drained || timebase_now_ms() - image->mailbox.ended_ms > DRAIN_TIMEOUT_MS)) {
            pipeline_decode(pipeline, source->complete_until);
            return ending;
        }
        if (ending != IMAGE_RUNNING && is_drained) {
            image->has_torn_last_flush = source->is_mid_flush && !has_announced_end(&process->end);
            pipeline_decode(pipeline, UINT64_MAX);
            return ending;
        }
        if (source->complete_until != decoded_until)
            pipeline_decode(pipeline, source->complete_until);
        decoded_until = source->complete_until;
        if (pipeline->is_corrupt || process->flags.has_detached || (process->flags.is_attached && source->gave_up) ||
            !enforce_quota(image->quota, pipeline))
            return IMAGE_DETACHED;
        snapshotter_poll(&image->snapshotter);
        scan_or_sample(image, wants_scan);
        if (pipeline->is_corrupt)
            return IMAGE_DETACHED;
        save_if_due(image, ticket, is_drained);
        if (!wait_for_file(pipeline))
            return IMAGE_DETACHED;
        if (!is_drained)
            continue;
        /* It has become a program that cannot be traced, so no hello will end this image. */
        if (process->end.exec_obstacle && timebase_now_ms() - process->end.exec_ms > EXEC_TIMEOUT_MS)
            return IMAGE_REPLACED;
        wait_for_records(image);
    }
}

static void describe_ending(struct image *image, enum image_ending ending)
{
    struct pipeline *pipeline = &image->pipeline;
    struct traced_process *process = &pipeline->process;
    const struct announced_end *end = &process->end;
    struct process_row *row = &process->row;
    int64_t ended_ms = image_has_ended(image) ? image->mailbox.ended_ms : timebase_now_ms();

    row->ended_ms = MAX(ended_ms, pipeline->accounts.ms);
    row->ending = ENDED_BY_DETACH;
    if (pipeline->is_corrupt)
        ending = IMAGE_CORRUPT;
    if (process->flags.has_detached || ending == IMAGE_DETACHED ||
        (ending == IMAGE_ABANDONED && process->flags.is_attached))
        return;
    if (ending == IMAGE_CORRUPT) {
        if (process->user)
            say("dropped process %d: its records made no sense", row->pid);
        pipeline_warn_of_stop(pipeline, "because its records made no sense; the program has probably written over the "
                                        "tracer's memory");
    } else if (ending == IMAGE_REPLACED ||
               (ending == IMAGE_EXITED && end->exec_path && end->exit_code == STORE_UNKNOWN)) {
        row->ending = ENDED_BY_EXEC;
        if (end->exec_obstacle || ending == IMAGE_EXITED)
            launches_report(image->launches, &(struct launch){row->id, row->pid, end->exec_obstacle}, end->exec_path);
    } else if (ending == IMAGE_EXITED) {
        struct exit_status status = image->mailbox.status;

        row->ending = ENDED_BY_EXIT;
        row->signal = status.signal;
        row->exit_code = exit_status_is_known(status) ? status.code : end->exit_code;
        inspector_note_end(&image->inspector);
    } else {
        warnings_add(&process->warnings, true,
                     "memtrackd was stopped while this process was running, so the rest of its life is missing");
    }
    bool has_sent_all = has_announced_end(end) && !image->has_torn_last_flush;
    if (image->hello.transport == WIRE_TRANSPORT_STREAM && !has_sent_all &&
        (ending == IMAGE_EXITED || ending == IMAGE_REPLACED))
        warnings_add(&process->warnings, true,
                     "it ended without sending its last records, so the tail of the stream may be lost; "
                     "the shared transport loses none");
    if (end->scan_request)
        warnings_add(&process->warnings, false,
                     "its memory could not be scanned for lost blocks: it ended before the scan began");
}

static void describe_accuracy(struct warnings *warnings, const struct accounts *accounts, const struct source *source)
{
    for (size_t heap = 0; heap < accounts->heap_count; heap++)
        if (accounts->states[heap].unseen_frees)
            warnings_add(warnings, accounts->heaps[heap].traits.is_program_malloc,
                         "blind spot: %" PRIu64
                         " blocks of the heap %s were freed by calls that do not pass through the tracer, "
                         "so others may be shown as live that are not",
                         accounts->states[heap].unseen_frees, accounts->heaps[heap].name);
    if (source->stacks_checked)
        warnings_add(warnings, source->stacks_different,
                     "self-check: %" PRIu64 " of %" PRIu64 " stacks differ from libunwind's", source->stacks_different,
                     source->stacks_checked);
}

/* A snapshot of a copy, or of a process that was detached from, can outlast the image. */
static void finish_snapshots(struct image *image)
{
    int64_t start_ms = timebase_now_ms();

    snapshotter_note_end(&image->snapshotter);
    if (snapshotter_finish(&image->snapshotter))
        return;
    pipeline_save(&image->pipeline);
    while (!snapshotter_finish(&image->snapshotter)) {
        if (timebase_now_ms() - start_ms > LONGEST_UNSAVED_MS)
            image->mailbox.saved_ticket = image->mailbox.wanted_ticket;
        if (!snapshot_runner_has_work(&image->snapshotter.runner))
            uv_sleep(1);
    }
}

static void finish(struct image *image)
{
    struct pipeline *pipeline = &image->pipeline;

    describe_accuracy(&pipeline->process.warnings, &pipeline->accounts, pipeline->source);
    pipeline_save(pipeline);
    snapshotter_deinit(&image->snapshotter);
    inspector_deinit(&image->inspector);
    pipeline_deinit(pipeline);
    credentials_deinit(&image->user);
    image->mailbox.is_done = true;
    uv_async_send(image->mailbox.on_done);
}

/* This is jemalloc's. It is weak because the fuzz target is built without jemalloc. */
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
    struct pipeline *pipeline = &image->pipeline;

    turn_off_thread_cache();
    inspector_init(&image->inspector, &pipeline->process, &pipeline->accounts, &pipeline->errors, &pipeline->rows,
                   (struct inspector_callbacks){catch_up, reply_to_scan, pipeline});
    snapshot_runner_init(&image->snapshotter.runner, &image->inspector, image->snapshot_gate,
                         (struct job_alarm){wake_up, pipeline->source});
    describe_ending(image, read_until_end(image));
    finish_snapshots(image);
    finish(image);
}

/* A process in another PID namespace knows its parent by another pid than the daemon does. */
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
    struct pipeline *pipeline = &image->pipeline;
    struct traced_process *process = &pipeline->process;
    int64_t now_ms = timebase_now_ms();

    image->hello = start->hello;
    image->mailbox.on_done = start->on_done;
    image->quota = start->quota;
    image->launches = services->launches;
    image->snapshot_gate = services->snapshot_gate;
    image->schedule.next_save_ms = now_ms + FIRST_SAVE_MS;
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
    pipeline_init(pipeline, services, start->source, start->hello.clock, row);
    process->own_pid = start->hello.pid;
    process->flags.is_attached = start->hello.attached;
    if (start->user) {
        credentials_copy(&image->user, start->user);
        process->user = &image->user;
    }
    source_keeper_add_process(writer_sources(services->writer), &process->row, start->peer);
    image->idleness.has_clock = clock_getcpuclockid(start->pid, &image->idleness.clock) == 0;
    image->idleness.processor_ns = UNKNOWN_TIME;
    /* The first save is made from the event loop, so that the file gets processes in the order of their ids. */
    batch_put_process(&pipeline->rows, &process->row);
    if (start->hello.origin == WIRE_ORIGIN_ATTACH)
        warnings_add(&process->warnings, false,
                     "the recording began late: blocks from before the attach are not in it, and their frees are "
                     "counted apart");
    pipeline_save(pipeline);
    uv_thread_options_t options = {.flags = UV_THREAD_HAS_STACK_SIZE, .stack_size = STACK_SIZE};
    int failure = uv_thread_create_ex(&image->thread, &options, record_image, image);
    image->has_thread = !failure;
    if (failure) {
        warnings_add(&process->warnings, true, "it was not traced, because memtrackd could not start a thread (%s)",
                     uv_strerror(failure));
        process->row.ended_ms = now_ms;
        process->row.ending = ENDED_BY_DETACH;
        finish(image);
    }
    return image;
}

void image_end(struct image *image, enum image_ending ending, struct exit_status status)
{
    if (image_has_ended(image))
        return;
    image->mailbox.status = status;
    image->mailbox.ended_ms = timebase_now_ms();
    image->mailbox.ending = ending;
    image->pipeline.source->methods->interrupt(image->pipeline.source);
}

bool image_resume(struct image *image, const struct wire_hello *hello, int socket)
{
    if (image->hello.transport != WIRE_TRANSPORT_STREAM || image->hello.token != hello->token ||
        image->hello.pid != hello->pid)
        return false;
    return stream_source_resume(image->pipeline.source, socket);
}

void image_wake_if_needed(struct image *image)
{
    struct source *source = image->pipeline.source;

    if (!image->mailbox.is_asleep)
        return;
    bool needs_sample = !image->mailbox.awaits_sample && rss_sampler_is_stale(&image->inspector.sampler);
    if (needs_sample || source->methods->has_unread(source) ||
        read_processor_ns(&image->idleness) != image->idleness.processor_ns)
        source->methods->interrupt(source);
}

bool image_is_open_to(const struct image *image, uid_t uid)
{
    return !image->pipeline.process.user || uid == 0 || uid == image->user.uid;
}

void image_request_scan(struct image *image, uid_t uid)
{
    if (image_is_open_to(image, uid))
        image->mailbox.wants_scan = true;
}

bool image_request_snapshot(struct image *image, struct snapshot_request *request)
{
    bool is_taken = snapshot_runner_offer(&image->snapshotter.runner, request);

    if (is_taken)
        wake_up(image->pipeline.source);
    return is_taken;
}

void image_request_save(struct image *image, uint64_t ticket)
{
    image->mailbox.wanted_ticket = ticket;
    image->pipeline.source->methods->interrupt(image->pipeline.source);
}

bool image_has_saved(const struct image *image, uint64_t ticket)
{
    return image->mailbox.wanted_ticket < ticket || image->mailbox.saved_ticket >= ticket || image->mailbox.is_done;
}

bool image_has_ended(const struct image *image)
{
    return image->mailbox.ending != IMAGE_RUNNING;
}

bool image_is_done(const struct image *image)
{
    return image->mailbox.is_done;
}

void image_destroy(struct image *image)
{
    if (image->has_thread)
        uv_thread_join(&image->thread);
    snapshot_runner_refuse(&image->snapshotter.runner);
    image->pipeline.source->methods->destroy(image->pipeline.source);
    free(image);
}
