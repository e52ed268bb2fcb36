#include "replay/script.h"

#include <errno.h>
#include <fcntl.h>

#include "replay/protocol.h"
#include "store/events/block_table.h"
#include "store/events/event_reader.h"
#include "store/tables/dropped_events.h"

/* The threads of a round drift apart, which changes the peak. This bounds the change. */
enum { SHARED_ROUND_MAX_BYTES = 1 << 20 };

struct played_block {
    uint64_t size;
    uint32_t thread; /* the one that allocated it */
    uint32_t slot;
};

struct played_thread {
    VECTOR(struct script_step) steps; /* its steps in this round */
    uint64_t rounds;                  /* how many earlier rounds it had a part in */
};

struct builder {
    struct script *script;
    struct analysis *analysis;
    const struct process *process;
    struct counter_set_keys keys;
    struct block_table live; /* of struct played_block */
    uint32_t slot_count;
    VECTOR(uint32_t) vacant;  /* the slots that can be filled */
    VECTOR(uint32_t) vacated; /* the slots that were emptied in this round, and can be filled from the next */
    VECTOR(struct played_thread) threads;
    VECTOR(uint32_t) playing; /* the threads that have a part in this round */
    uint32_t round_steps;
    uint64_t round_bytes;
    uint64_t rounds;
    uint64_t live_bytes;
};

static void builder_deinit(struct builder *builder)
{
    VECTOR_EACH (thread, &builder->threads)
        VECTOR_FREE(&thread->steps);
    VECTOR_FREE(&builder->keys);
    block_table_deinit(&builder->live);
    VECTOR_FREE(&builder->vacant);
    VECTOR_FREE(&builder->vacated);
    VECTOR_FREE(&builder->threads);
    VECTOR_FREE(&builder->playing);
}

/* script_write checks ferror once, at the end. */
static void put(struct builder *builder, const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, builder->script->file);
}

static void end_round(struct builder *builder)
{
    if (!builder->round_steps)
        return;
    put(builder, &(struct script_round){(uint32_t)builder->playing.count, builder->round_steps},
        sizeof(struct script_round));
    VECTOR_EACH (thread, &builder->playing)
        put(builder, &(struct script_part){*thread, (uint32_t)builder->threads.items[*thread].steps.count},
            sizeof(struct script_part));
    VECTOR_EACH (thread, &builder->playing) {
        struct played_thread *played = &builder->threads.items[*thread];

        put(builder, played->steps.items, played->steps.count * sizeof *played->steps.items);
        VECTOR_FREE(&played->steps);
        if (!played->rounds)
            builder->script->threads++;
        played->rounds++;
    }
    VECTOR_EACH (slot, &builder->vacated)
        *VECTOR_ADD(&builder->vacant) = *slot;
    builder->vacated.count = 0;
    builder->playing.count = 0;
    builder->round_steps = 0;
    builder->round_bytes = 0;
    builder->rounds++;
}

/* A new thread begins a round, so that it can inherit the arena of a thread that had ended by then. */
static void add_step(struct builder *builder, uint32_t number, struct script_step step)
{
    const struct process *process = builder->process;
    uint32_t thread =
        !number || process->threads.items[number - 1].tid == process->row.pid ? SCRIPT_MAIN_THREAD : number;
    struct played_thread *played = &builder->threads.items[thread];
    size_t parts = played->steps.count ? builder->playing.count : builder->playing.count + 1;
    bool is_new = !played->rounds && !played->steps.count;

    if (builder->round_steps == ROUND_MAX_STEPS || parts > ROUND_MAX_PARTS || is_new ||
        (parts > 1 && builder->round_bytes + step.size > SHARED_ROUND_MAX_BYTES))
        end_round(builder);
    if (!played->steps.count)
        *VECTOR_ADD(&builder->playing) = thread;
    *VECTOR_ADD(&played->steps) = step;
    builder->round_steps++;
    builder->round_bytes += step.size;
}

/* This and add_free fail if the event makes no sense. */
static bool add_allocation(struct builder *builder, const struct event *event)
{
    struct analysis *analysis = builder->analysis;
    struct owner owner;

    if (event->counter_set >= builder->keys.count)
        return false;
    const struct counter_set_key *key = &builder->keys.items[event->counter_set];
    if (key->stack_id >= analysis->stacks.nodes.count || key->thread > builder->process->threads.count)
        return false;
    if (!builder->process->heaps.items[key->heap].traits.is_program_malloc ||
        (analysis->filter.windowed && event->ms < analysis->filter.from_ms) ||
        !analysis_has_stack(analysis, key->stack_id, &owner))
        return true;
    if (!builder->vacant.count)
        *VECTOR_ADD(&builder->vacant) = builder->slot_count++;
    uint32_t slot = builder->vacant.items[--builder->vacant.count];
    *(struct played_block *)block_table_add(&builder->live, event->block) =
        (struct played_block){event->size, key->thread, slot};
    add_step(builder, key->thread,
             (struct script_step){event->size, slot, (uint16_t)event->alignment_shift, .is_free = false});
    builder->live_bytes += event->size;
    builder->script->peak_bytes = MAX(builder->script->peak_bytes, builder->live_bytes);
    builder->script->allocs++;
    if (event->alignment_shift)
        builder->script->aligned_allocs++;
    return true;
}

static bool add_free(struct builder *builder, const struct event *event)
{
    if (event->thread > builder->process->threads.count)
        return false;
    const struct played_block *block = block_table_remove(&builder->live, event->block);
    if (!block)
        return true;
    uint32_t thread = event->thread ? event->thread : block->thread;
    add_step(builder, thread, (struct script_step){block->size, block->slot, .is_free = true});
    *VECTOR_ADD(&builder->vacated) = block->slot;
    builder->live_bytes -= block->size;
    builder->script->frees++;
    if (thread != block->thread)
        builder->script->cross_thread_frees++;
    return true;
}

static bool add_events(struct builder *builder, struct error *error)
{
    struct recording *recording = builder->analysis->recording;
    const struct filter *filter = &builder->analysis->filter;
    CLEANUP(cleanup_event_reader)
    struct event_reader *reader = event_reader_create(recording, builder->process, 0, error);
    enum read_result result = READ_FAILED;
    struct event event;

    while (reader && (result = event_reader_next(reader, &event, error)) == READ_ITEM) {
        if (filter->windowed && event.ms >= filter->to_ms)
            break;
        if ((event.kind == EVENT_ALLOCATE && !add_allocation(builder, &event)) ||
            (event.kind == EVENT_FREE && !add_free(builder, &event)))
            return recording_report_damage(recording, error);
    }
    end_round(builder);
    return result != READ_FAILED && dropped_events_warn(recording, builder->process->row.id, filter->from_ms, error);
}

static bool report_unwritable(const char *folder, struct error *error)
{
    return error_set(error, "cannot write the calls to a file in %s: %s; set TMPDIR to a folder with room", folder,
                     strerror(errno));
}

bool script_write(struct script *script, struct analysis *analysis, const struct process *process, struct error *error)
{
    CLEANUP(builder_deinit)
    struct builder builder = {script, analysis, process, .live = block_table_make(sizeof(struct played_block))};
    const char *chosen = getenv("TMPDIR");
    const char *folder = chosen && *chosen ? chosen : P_tmpdir;
    AUTO_FREE char *path = text_format("%s/memtrack-replay.XXXXXX", folder);
    int descriptor = mkostemp(path, O_CLOEXEC);
    struct script_header header = {.magic = SCRIPT_MAGIC, .threads = (uint32_t)process->threads.count + 1};

    if (descriptor < 0)
        return report_unwritable(folder, error);
    unlink(path);
    script->file = fdopen(descriptor, "w");
    if (!script->file) {
        close(descriptor);
        return report_unwritable(folder, error);
    }
    while (builder.threads.count < header.threads)
        VECTOR_ADD(&builder.threads);
    put(&builder, &header, sizeof header);
    if (!recording_load_counter_set_keys(analysis->recording, process, &builder.keys, error) ||
        !add_events(&builder, error))
        return false;
    header.slots = builder.slot_count;
    header.rounds = builder.rounds;
    header.threads_offset = (uint64_t)ftello(script->file);
    VECTOR_EACH (played, &builder.threads)
        put(&builder, &played->rounds, sizeof played->rounds);
    if (fflush(script->file) != 0 || ferror(script->file) ||
        pwrite(descriptor, &header, sizeof header, 0) != sizeof header)
        return report_unwritable(folder, error);
    return true;
}

void script_deinit(struct script *script)
{
    if (script->file)
        fclose(script->file);
}
