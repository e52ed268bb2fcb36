#include "daemon/image/pipeline.h"

enum { COUNTER_SETS_FOR_EARLY_UPDATE = 1 << 16, HISTORY_BATCH_BYTES = 1 << 16 };

void pipeline_init(struct pipeline *pipeline, const struct services *services, struct source *source,
                   enum wire_clock clock, struct process_row row)
{
    *pipeline = (struct pipeline){.source = source, .clock = clock, .writer = services->writer};
    traced_process_init(&pipeline->process, row, services->stack_table, &pipeline->rows);
    accounts_init(&pipeline->accounts, row.id, row.started_ms);
    pipeline->accounts.chunk_events = writer_chunk_events(services->writer);
    heap_errors_init(&pipeline->errors, &pipeline->process, &pipeline->accounts);
    pipeline->decoder =
        decoder_create(&(struct decoder_links){&pipeline->process, &pipeline->accounts, &pipeline->errors,
                                               &pipeline->rows, source, services->planner, services->launches});
}

void pipeline_deinit(struct pipeline *pipeline)
{
    rings_deinit(&pipeline->rings);
    decoder_destroy(pipeline->decoder);
    heap_errors_deinit(&pipeline->errors);
    accounts_deinit(&pipeline->accounts);
    traced_process_deinit(&pipeline->process);
}

bool pipeline_read(struct pipeline *pipeline)
{
    enum source_result result = pipeline->source->methods->read(pipeline->source, &pipeline->rings);

    pipeline->is_corrupt |= result == SOURCE_CORRUPT;
    return result != SOURCE_HAS_MORE;
}

void pipeline_decode(struct pipeline *pipeline, uint64_t last_stamp)
{
    if (!pipeline->is_corrupt)
        pipeline->is_corrupt =
            !decoder_run(pipeline->decoder, &pipeline->rings, last_stamp, timebase_measure(pipeline->clock));
}

/* After an exec, the kernel lists the threads of the next image. During an exit, it is ending the threads itself. */
void pipeline_review_threads(struct pipeline *pipeline)
{
    struct traced_process *process = &pipeline->process;
    bool is_exiting = process->end.exit_code != STORE_UNKNOWN && !process->end.scan_request;

    if (!traced_process_shares_pids(process) || process->end.exec_path)
        return;
    if (process->threads.living.count > 1 && !is_exiting)
        threads_find_ended(&process->threads, process->row.pid);
    for (uint32_t index = 0; index < pipeline->rings.count; index++) {
        const struct ring *ring = pipeline->rings.rings[index];

        if (ring && ring->thread)
            threads_update_name(&process->threads, ring->thread, process->row.pid);
    }
}

void pipeline_warn_of_stop(struct pipeline *pipeline, const char *reason)
{
    warnings_add(&pipeline->process.warnings, true, "tracing stopped after %.1f s, %s",
                 (double)pipeline->accounts.ms / MS_PER_SECOND, reason);
}

bool pipeline_has_unsaved(const struct pipeline *pipeline)
{
    return pipeline->rows.bytes.count || pipeline->accounts.chunk.now.events != pipeline->process.row.events ||
           pipeline->source->gave_up != pipeline->saved_gave_up || pipeline->accounts.failures.has_unsaved;
}

void pipeline_save(struct pipeline *pipeline)
{
    struct traced_process *process = &pipeline->process;
    bool changes_sites = process->row.events != pipeline->accounts.chunk.now.events || !pipeline->sites_were_updated;

    if (process->stacks.saw_cut_stack)
        warnings_add(&process->warnings, false,
                     "some stacks are deeper than %d frames; their outer frames are replaced by [stack cut]",
                     WIRE_MAX_DEPTH);
    if (pipeline->source->gave_up && !pipeline->saved_gave_up)
        pipeline_warn_of_stop(pipeline,
                              "because memtrackd was silent or stuck for too long; the program went on untraced");
    pipeline->saved_gave_up = pipeline->source->gave_up;
    heap_errors_save(&pipeline->errors, &pipeline->rows);
    process->row.events = accounts_save(&pipeline->accounts, &pipeline->rows);
    batch_put_process(&pipeline->rows, &process->row);
    writer_submit(pipeline->writer, &pipeline->rows, changes_sites ? process->row.id : 0);
    source_keeper_note_save(writer_sources(pipeline->writer), &process->row,
                            pipeline->accounts.heaps[HEAP_MALLOC].peak_bytes, process->flags.has_python);
}

void pipeline_save_history(struct pipeline *pipeline)
{
    if (pipeline->accounts.history.bytes.count >= HISTORY_BATCH_BYTES)
        writer_submit(pipeline->writer, &pipeline->accounts.history, 0);
}

void pipeline_update_sites_early(struct pipeline *pipeline)
{
    if (pipeline->accounts.counters.count < COUNTER_SETS_FOR_EARLY_UPDATE || writer_is_held_up(pipeline->writer))
        return;
    pipeline_save(pipeline);
    pipeline->sites_were_updated = true;
    writer_update_sites_early(pipeline->writer);
}
