#include "daemon/writer/writer.h"

#include <stdatomic.h>
#include <uv.h>

#include "analysis/reports/site_table.h"
#include "base/constants.h"
#include "base/mutex.h"
#include "base/text.h"
#include "process/timebase.h"
#include "store/cap/size_cap.h"

enum {
    COMMIT_INTERVAL_MS = 500,
    COMMIT_BYTES = 4 << 20, /* or sooner, so that little is left to sync when the program ends */
    MAX_QUEUED_BYTES = 32 << 20,
    SAVE_ROUNDS_PER_FILE = 8,
    FILE_BYTES_PER_CHUNK_EVENT = 128,
    /* The `sites` table is worked out from the whole file, so while recording it gets a small share of the time. */
    SITES_INTERVAL_MS = 10000,
    SITES_PAUSE_FACTOR = 50,
};

/* What other threads have asked for since the writer last looked. */
struct work {
    VECTOR(struct batch) batches;
    size_t bytes;
    uint64_t ticket;
    size_t named;       /* how many of the stack table's addresses have names */
    bool wants_sources; /* of the processes that have ended, before the ticket counts as committed */
    bool finishing;
};

struct writer {
    uv_thread_t thread;
    uv_mutex_t lock;
    uv_cond_t has_work;
    uv_cond_t has_room;
    struct work queued;
    VECTOR(uint32_t) changed_processes;
    struct map is_changed;
    bool wants_sites_early;
    _Atomic uint64_t committed_ticket;
    _Atomic bool failed;
    _Atomic bool is_held_up;
    _Atomic uint64_t history_bytes; /* so far, in batches that change no counters */
    _Atomic int stalled_s;          /* for how long a thread has waited for room since the last write */
    uint64_t max_size;

    /* Only the writer's thread uses these. */
    struct store_writer *store;
    char *path;
    struct stack_table *stack_table;
    struct source_keeper *sources;
    struct error error;
    size_t uncommitted_bytes;
    int64_t next_commit_ms;
    int64_t next_sites_ms;
};

/* Empties the batch. After a failure nothing more is written, so the file stays as it was last committed. */
static void apply(struct writer *writer, struct batch *batch)
{
    writer->uncommitted_bytes += batch->bytes.count;
    if (!writer->failed && !store_writer_apply(writer->store, batch, &writer->error))
        writer->failed = true;
    batch_deinit(batch);
    writer->stalled_s = 0;
}

static void commit(struct writer *writer, bool is_finishing)
{
    struct batch batch = {0};

    stack_table_collect(writer->stack_table, &batch, true);
    batch_put_number_fact(&batch, "duration_ms", timebase_now_ms());
    apply(writer, &batch);
    if (!writer->failed)
        writer->failed = !store_writer_commit(writer->store, is_finishing, &writer->error);
    writer->is_held_up = store_writer_sheds_events(writer->store);
    writer->uncommitted_bytes = 0;
    writer->next_commit_ms = timebase_now_ms() + COMMIT_INTERVAL_MS;
}

static void refresh_sites(struct writer *writer, const uint32_t *process_ids, size_t count)
{
    int64_t start_ms = timebase_now_ms();
    struct batch batch = {0};

    for (size_t index = 0; index < count && !writer->failed; index++)
        writer->failed = !store_writer_coarsen(writer->store, process_ids[index], &writer->error);
    if (count && !writer->failed) {
        CLEANUP(cleanup_recording)
        struct recording *recording = recording_open_part(writer->path, process_ids, count, &writer->error);

        writer->failed = !recording || !site_table_fill(recording, process_ids, count, &batch, &writer->error);
    }
    apply(writer, &batch);
    int64_t now_ms = timebase_now_ms();
    writer->next_sites_ms = now_ms + SITES_INTERVAL_MS + (now_ms - start_ms) * SITES_PAUSE_FACTOR;
}

static void refresh_sources(struct writer *writer)
{
    struct batch batch = {0};

    if (!writer->failed)
        source_keeper_refresh(writer->sources, writer->path, &batch);
    apply(writer, &batch);
}

/* Returns whether to go on. */
static bool write_round(struct writer *writer)
{
    __typeof__(writer->changed_processes) changed = {0};
    struct batch shared_rows = {0};

    uv_mutex_lock(&writer->lock);
    int64_t pause_ms = writer->next_commit_ms - timebase_now_ms();
    if (pause_ms > 0 && !writer->queued.bytes && !writer->queued.finishing &&
        writer->queued.ticket == writer->committed_ticket)
        uv_cond_timedwait(&writer->has_work, &writer->lock, (uint64_t)pause_ms * NS_PER_MS);
    struct work work = writer->queued;
    writer->queued = (struct work){.ticket = work.ticket, .named = work.named};
    bool has_names = work.finishing || work.named >= stack_table_address_count(writer->stack_table);
    bool sites_due =
        work.finishing || timebase_now_ms() >= writer->next_sites_ms || (writer->wants_sites_early && has_names);
    if (sites_due) {
        writer->wants_sites_early = false;
        changed = writer->changed_processes;
        writer->changed_processes = (__typeof__(changed)){0};
        map_deinit(&writer->is_changed);
    }
    uv_cond_broadcast(&writer->has_room);
    uv_mutex_unlock(&writer->lock);

    /* The stack table's rows are collected after the batches were taken, so they include all that the batches refer to.
     * Stacks too few to fill a row of the file wait for the commit. */
    stack_table_collect(writer->stack_table, &shared_rows, false);
    apply(writer, &shared_rows);
    VECTOR_EACH (batch, &work.batches) {
        apply(writer, batch);
        if (writer->uncommitted_bytes >= MIN(COMMIT_BYTES, size_cap_step(writer->max_size)))
            commit(writer, false);
    }
    VECTOR_FREE(&work.batches);
    bool sources_due = work.finishing || (has_names && source_keeper_is_due(writer->sources));
    if (sites_due || sources_due || work.ticket != writer->committed_ticket ||
        timebase_now_ms() >= writer->next_commit_ms)
        commit(writer, work.finishing);
    if (work.wants_sources && !work.finishing && !store_writer_is_behind(writer->store) &&
        source_keeper_has_ended_process(writer->sources)) {
        refresh_sources(writer);
        commit(writer, false);
        sources_due = false;
    }
    writer->committed_ticket = work.ticket;
    bool has_counters = !store_writer_is_behind(writer->store);
    if (sites_due && has_counters)
        refresh_sites(writer, changed.items, changed.count);
    else if (sites_due)
        writer->next_sites_ms = timebase_now_ms() + SITES_INTERVAL_MS;
    if (sources_due && has_counters)
        refresh_sources(writer);
    /* If the file lacked some counters or names, the sites of these processes must be worked out again. */
    for (size_t index = 0; index < changed.count && !(has_counters && has_names); index++)
        writer_submit(writer, &shared_rows, changed.items[index]);
    VECTOR_FREE(&changed);
    return !work.finishing;
}

static void write_recording(void *argument)
{
    struct writer *writer = argument;
    struct batch batch = {0};

    while (write_round(writer))
        ;
    batch_put_number_fact(&batch, "finished", 1);
    apply(writer, &batch);
    commit(writer, true);
    store_writer_close(writer->store);
}

struct writer *writer_start(struct store_writer *store, const char *path, uint64_t max_size,
                            struct stack_table *stack_table)
{
    struct writer *writer = memory_allocate(1, sizeof *writer);

    writer->store = store;
    writer->path = text_copy(path);
    writer->max_size = max_size;
    writer->stack_table = stack_table;
    writer->sources = source_keeper_create();
    writer->next_sites_ms = timebase_now_ms() + SITES_INTERVAL_MS;
    if (uv_mutex_init(&writer->lock) || uv_cond_init(&writer->has_work) || uv_cond_init(&writer->has_room) ||
        uv_thread_create(&writer->thread, write_recording, writer)) {
        source_keeper_destroy(writer->sources);
        free(writer->path);
        free(writer);
        return NULL;
    }
    return writer;
}

void writer_submit(struct writer *writer, struct batch *batch, uint32_t process_id)
{
    uv_mutex_lock(&writer->lock);
    *VECTOR_ADD(&writer->queued.batches) = *batch;
    writer->queued.bytes += batch->bytes.count;
    writer->history_bytes += process_id ? 0 : batch->bytes.count;
    if (process_id && !map_get(&writer->is_changed, process_id)) {
        map_put(&writer->is_changed, process_id, 1);
        *VECTOR_ADD(&writer->changed_processes) = process_id;
    }
    uv_cond_signal(&writer->has_work);
    uv_mutex_unlock(&writer->lock);
    *batch = (struct batch){0};
}

void writer_submit_names(void *context, struct batch *batch, size_t named)
{
    struct writer *writer = context;

    writer_submit(writer, batch, 0);
    AUTO_LOCK(&writer->lock);
    writer->queued.named = named;
    uv_cond_signal(&writer->has_work);
}

struct source_keeper *writer_sources(struct writer *writer)
{
    return writer->sources;
}

void writer_update_sites_early(struct writer *writer)
{
    AUTO_LOCK(&writer->lock);
    writer->wants_sites_early = true;
    uv_cond_signal(&writer->has_work);
}

/* The stall is counted in waits of a second, and not by the clock, so that time in which the daemon was stopped counts
 * for little. If several threads wait, the compare-and-swap lets only one of them count each second. */
bool writer_wait_for_room(struct writer *writer)
{
    AUTO_LOCK(&writer->lock);
    while (writer->queued.bytes > MAX_QUEUED_BYTES && writer->stalled_s < WRITER_STALL_LIMIT_S) {
        int stalled_s = writer->stalled_s;

        if (uv_cond_timedwait(&writer->has_room, &writer->lock, (uint64_t)MS_PER_SECOND * NS_PER_MS) != 0)
            atomic_compare_exchange_strong(&writer->stalled_s, &stalled_s, stalled_s + 1);
    }
    bool has_room = writer->queued.bytes <= MAX_QUEUED_BYTES;
    return has_room;
}

uint64_t writer_chunk_events(const struct writer *writer)
{
    return MIN(writer->max_size / FILE_BYTES_PER_CHUNK_EVENT, CHUNK_FULL_EVENTS);
}

uint64_t writer_save_round(const struct writer *writer)
{
    return writer->history_bytes / (writer->max_size / SAVE_ROUNDS_PER_FILE);
}

bool writer_is_held_up(const struct writer *writer)
{
    return writer->is_held_up;
}

void writer_warn(struct writer *writer, uint32_t process_id, bool lost, const char *format, ...)
{
    struct batch batch = {0};
    AUTO_FREE char *message = TEXT_FORMAT_ARGUMENTS(format);

    batch_put_warning(&batch, &(struct warning_row){process_id, lost, message});
    writer_submit(writer, &batch, 0);
}

static uint64_t request_commit(struct writer *writer, bool wants_sources)
{
    AUTO_LOCK(&writer->lock);
    writer->queued.wants_sources |= wants_sources;
    writer->queued.ticket++;
    uv_cond_signal(&writer->has_work);
    return writer->queued.ticket;
}

uint64_t writer_request_commit(struct writer *writer)
{
    return request_commit(writer, false);
}

uint64_t writer_request_commit_for_reader(struct writer *writer)
{
    return request_commit(writer, true);
}

bool writer_has_committed(struct writer *writer, uint64_t ticket)
{
    return writer->committed_ticket >= ticket;
}

bool writer_has_failed(struct writer *writer)
{
    return writer->failed;
}

bool writer_finish(struct writer *writer, struct error *error)
{
    uv_mutex_lock(&writer->lock);
    writer->queued.finishing = true;
    uv_cond_signal(&writer->has_work);
    uv_mutex_unlock(&writer->lock);
    uv_thread_join(&writer->thread);
    bool written = !writer->failed;
    if (!written)
        *error = writer->error;
    source_keeper_destroy(writer->sources);
    free(writer->path);
    free(writer);
    return written;
}
