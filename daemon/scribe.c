#include "daemon/scribe.h"

#include <stdatomic.h>
#include <sys/param.h>
#include <uv.h>

#include "analysis/site_table.h"
#include "daemon/timebase.h"
#include "store/cap.h"

enum {
    COMMIT_INTERVAL_MS = 500,
    COMMIT_BYTES = 4 << 20, /* or sooner, so that little is left to sync when the program ends */
    MAX_QUEUED_BYTES = 32 << 20,
    SAVE_ROUNDS_PER_FILE = 8,
    FILE_BYTES_PER_CHUNK_EVENT = 128,
    /* The `sites` table is worked out from the whole file, so while recording it gets a small share of the time. */
    SITES_INTERVAL_MS = 10000,
    SITES_PAUSE_FACTOR = 50,
    NS_PER_MS = 1000000,
    MS_PER_SECOND = 1000,
};

struct work {
    VECTOR(struct batch) batches;
    size_t bytes;
    uint64_t ticket;
    size_t named;
    bool wants_sources; /* of the processes that have ended, before the ticket counts as committed */
    bool finishing;
};

struct scribe {
    uv_thread_t thread;
    uv_mutex_t lock;
    uv_cond_t has_work;
    uv_cond_t has_room;
    struct work queued;
    VECTOR(uint32_t) changed_processes;
    struct map is_changed;
    bool hurries_sites;
    _Atomic uint64_t committed_ticket;
    _Atomic bool failed;
    _Atomic bool is_held_up;
    _Atomic uint64_t history_bytes; /* so far, in batches that change no counters */
    _Atomic int stalled_s;          /* for how long a thread has waited for room since the last write */
    uint64_t max_size;

    /* For the thread alone. */
    struct writer *writer;
    char *path;
    struct catalog *catalog;
    struct source_keeper *sources;
    struct error error;
    size_t uncommitted_bytes;
    int64_t next_commit_ms;
    int64_t next_sites_ms;
};

/* Empties the batch. After a failure nothing more is written, so the file stays as it was last committed. */
static void apply(struct scribe *scribe, struct batch *batch)
{
    scribe->uncommitted_bytes += batch->bytes.count;
    if (!scribe->failed && !writer_apply(scribe->writer, batch, &scribe->error))
        scribe->failed = true;
    batch_deinit(batch);
    scribe->stalled_s = 0;
}

static void commit(struct scribe *scribe, bool is_finishing)
{
    struct batch batch = {0};

    catalog_collect(scribe->catalog, &batch, true);
    batch_put_number_fact(&batch, "duration_ms", timebase_now_ms());
    apply(scribe, &batch);
    if (!scribe->failed && !(is_finishing ? writer_commit_now : writer_commit)(scribe->writer, &scribe->error))
        scribe->failed = true;
    scribe->is_held_up = writer_sheds_events(scribe->writer);
    scribe->uncommitted_bytes = 0;
    scribe->next_commit_ms = timebase_now_ms() + COMMIT_INTERVAL_MS;
}

static void refresh_sites(struct scribe *scribe, const uint32_t *process_ids, size_t count)
{
    int64_t start_ms = timebase_now_ms();
    struct batch batch = {0};

    for (size_t index = 0; index < count && !scribe->failed; index++)
        scribe->failed = !writer_coarsen(scribe->writer, process_ids[index], &scribe->error);
    if (count && !scribe->failed) {
        CLEANUP(cleanup_recording)
        struct recording *recording = recording_open_part(scribe->path, process_ids, count, &scribe->error);

        scribe->failed = !recording || !site_table_fill(recording, process_ids, count, &batch, &scribe->error);
    }
    apply(scribe, &batch);
    int64_t now_ms = timebase_now_ms();
    scribe->next_sites_ms = now_ms + SITES_INTERVAL_MS + (now_ms - start_ms) * SITES_PAUSE_FACTOR;
}

static void refresh_sources(struct scribe *scribe)
{
    struct batch batch = {0};

    if (!scribe->failed)
        source_keeper_refresh(scribe->sources, scribe->path, &batch);
    apply(scribe, &batch);
}

/* Returns whether to go on. */
static bool write_round(struct scribe *scribe)
{
    __typeof__(scribe->changed_processes) changed = {0};
    struct batch shared_rows = {0};

    uv_mutex_lock(&scribe->lock);
    int64_t pause_ms = scribe->next_commit_ms - timebase_now_ms();
    if (pause_ms > 0 && !scribe->queued.bytes && !scribe->queued.finishing &&
        scribe->queued.ticket == scribe->committed_ticket)
        uv_cond_timedwait(&scribe->has_work, &scribe->lock, (uint64_t)pause_ms * NS_PER_MS);
    struct work work = scribe->queued;
    scribe->queued = (struct work){.ticket = work.ticket, .named = work.named};
    bool has_names = work.finishing || work.named >= catalog_address_count(scribe->catalog);
    bool sites_due =
        work.finishing || timebase_now_ms() >= scribe->next_sites_ms || (scribe->hurries_sites && has_names);
    if (sites_due) {
        scribe->hurries_sites = false;
        changed = scribe->changed_processes;
        scribe->changed_processes = (__typeof__(changed)){0};
        map_deinit(&scribe->is_changed);
    }
    uv_cond_broadcast(&scribe->has_room);
    uv_mutex_unlock(&scribe->lock);

    /* Collected after the batches were taken, so it has all that they refer to, but for a page of stacks. */
    catalog_collect(scribe->catalog, &shared_rows, false);
    apply(scribe, &shared_rows);
    VECTOR_EACH (batch, &work.batches) {
        apply(scribe, batch);
        if (scribe->uncommitted_bytes >= MIN(COMMIT_BYTES, cap_step(scribe->max_size)))
            commit(scribe, false);
    }
    VECTOR_FREE(&work.batches);
    bool sources_due = work.finishing || (has_names && source_keeper_is_due(scribe->sources));
    if (sites_due || sources_due || work.ticket != scribe->committed_ticket ||
        timebase_now_ms() >= scribe->next_commit_ms)
        commit(scribe, work.finishing);
    if (work.wants_sources && !work.finishing && !writer_is_behind(scribe->writer) &&
        source_keeper_has_ended_process(scribe->sources)) {
        refresh_sources(scribe);
        commit(scribe, false);
        sources_due = false;
    }
    scribe->committed_ticket = work.ticket;
    bool has_counters = !writer_is_behind(scribe->writer);
    if (sites_due && has_counters)
        refresh_sites(scribe, changed.items, changed.count);
    else if (sites_due)
        scribe->next_sites_ms = timebase_now_ms() + SITES_INTERVAL_MS;
    if (sources_due && has_counters)
        refresh_sources(scribe);
    /* If the file lacked some of their counters or names, their turn comes again. */
    for (size_t index = 0; index < changed.count && !(has_counters && has_names); index++)
        scribe_submit(scribe, &shared_rows, changed.items[index]);
    VECTOR_FREE(&changed);
    return !work.finishing;
}

static void write_recording(void *argument)
{
    struct scribe *scribe = argument;
    struct batch batch = {0};

    while (write_round(scribe))
        ;
    batch_put_number_fact(&batch, "finished", 1);
    apply(scribe, &batch);
    commit(scribe, true);
    writer_close(scribe->writer);
}

struct scribe *scribe_start(struct writer *writer, const char *path, uint64_t max_size, struct catalog *catalog)
{
    struct scribe *scribe = memory_allocate(1, sizeof *scribe);

    scribe->writer = writer;
    scribe->path = text_copy(path);
    scribe->max_size = max_size;
    scribe->catalog = catalog;
    scribe->sources = source_keeper_create();
    scribe->next_sites_ms = timebase_now_ms() + SITES_INTERVAL_MS;
    if (uv_mutex_init(&scribe->lock) || uv_cond_init(&scribe->has_work) || uv_cond_init(&scribe->has_room) ||
        uv_thread_create(&scribe->thread, write_recording, scribe)) {
        source_keeper_destroy(scribe->sources);
        free(scribe->path);
        free(scribe);
        return NULL;
    }
    return scribe;
}

void scribe_submit(struct scribe *scribe, struct batch *batch, uint32_t process_id)
{
    uv_mutex_lock(&scribe->lock);
    *VECTOR_ADD(&scribe->queued.batches) = *batch;
    scribe->queued.bytes += batch->bytes.count;
    scribe->history_bytes += process_id ? 0 : batch->bytes.count;
    if (process_id && !map_get(&scribe->is_changed, process_id)) {
        map_put(&scribe->is_changed, process_id, 1);
        *VECTOR_ADD(&scribe->changed_processes) = process_id;
    }
    uv_cond_signal(&scribe->has_work);
    uv_mutex_unlock(&scribe->lock);
    *batch = (struct batch){0};
}

void scribe_submit_names(struct scribe *scribe, struct batch *batch, size_t named)
{
    scribe_submit(scribe, batch, 0);
    uv_mutex_lock(&scribe->lock);
    scribe->queued.named = named;
    uv_cond_signal(&scribe->has_work);
    uv_mutex_unlock(&scribe->lock);
}

struct source_keeper *scribe_sources(struct scribe *scribe)
{
    return scribe->sources;
}

void scribe_hurry_sites(struct scribe *scribe)
{
    uv_mutex_lock(&scribe->lock);
    scribe->hurries_sites = true;
    uv_cond_signal(&scribe->has_work);
    uv_mutex_unlock(&scribe->lock);
}

/* Seconds are counted one by one, so that time in which the daemon was stopped counts for little. Of the threads that
 * wait, the first to finish a second counts it. */
bool scribe_wait_for_room(struct scribe *scribe)
{
    uv_mutex_lock(&scribe->lock);
    while (scribe->queued.bytes > MAX_QUEUED_BYTES && scribe->stalled_s < SCRIBE_STALL_LIMIT_S) {
        int stalled_s = scribe->stalled_s;

        if (uv_cond_timedwait(&scribe->has_room, &scribe->lock, (uint64_t)MS_PER_SECOND * NS_PER_MS) != 0)
            atomic_compare_exchange_strong(&scribe->stalled_s, &stalled_s, stalled_s + 1);
    }
    bool has_room = scribe->queued.bytes <= MAX_QUEUED_BYTES;
    uv_mutex_unlock(&scribe->lock);
    return has_room;
}

uint64_t scribe_chunk_events(const struct scribe *scribe)
{
    return MIN(scribe->max_size / FILE_BYTES_PER_CHUNK_EVENT, CHUNK_FULL_EVENTS);
}

uint64_t scribe_save_round(const struct scribe *scribe)
{
    return scribe->history_bytes / (scribe->max_size / SAVE_ROUNDS_PER_FILE);
}

bool scribe_is_held_up(const struct scribe *scribe)
{
    return scribe->is_held_up;
}

void scribe_warn(struct scribe *scribe, uint32_t process_id, bool lost, const char *format, ...)
{
    struct batch batch = {0};
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = text_format_list(format, arguments);
    va_end(arguments);
    batch_put_warning(&batch, &(struct warning_row){process_id, lost, message});
    scribe_submit(scribe, &batch, 0);
}

static uint64_t request_commit(struct scribe *scribe, bool wants_sources)
{
    uv_mutex_lock(&scribe->lock);
    scribe->queued.wants_sources |= wants_sources;
    uint64_t ticket = ++scribe->queued.ticket;
    uv_cond_signal(&scribe->has_work);
    uv_mutex_unlock(&scribe->lock);
    return ticket;
}

uint64_t scribe_request_commit(struct scribe *scribe)
{
    return request_commit(scribe, false);
}

uint64_t scribe_request_settling(struct scribe *scribe)
{
    return request_commit(scribe, true);
}

bool scribe_has_committed(struct scribe *scribe, uint64_t ticket)
{
    return scribe->committed_ticket >= ticket;
}

bool scribe_has_failed(struct scribe *scribe)
{
    return scribe->failed;
}

bool scribe_finish(struct scribe *scribe, struct error *error)
{
    uv_mutex_lock(&scribe->lock);
    scribe->queued.finishing = true;
    uv_cond_signal(&scribe->has_work);
    uv_mutex_unlock(&scribe->lock);
    uv_thread_join(&scribe->thread);
    bool written = !scribe->failed;
    if (!written)
        *error = scribe->error;
    source_keeper_destroy(scribe->sources);
    free(scribe->path);
    free(scribe);
    return written;
}
