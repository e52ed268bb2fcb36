#include "replay/script.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "replay/protocol.h"
#include "store/events/event_reader.h"
#include "store/tables/dropped_events.h"

/* Threads drift apart within a round, so this bounds what their order can add to the peak, or take from it. */
enum { SHARED_ROUND_MAX_BYTES = 1 << 20 };

struct slot {
    uint64_t size;
    uint32_t thread;
};

struct ring {
    VECTOR(struct script_step) steps; /* in this round */
    uint64_t rounds;
};

struct writer {
    struct script *script;
    struct analysis *analysis;
    const struct process *process;
    struct counter_set_keys keys;
    struct map slot_by_block; /* plus one, for the live blocks that are played */
    VECTOR(struct slot) slots;
    VECTOR(uint32_t) vacant;
    VECTOR(uint32_t) vacated; /* in this round */
    VECTOR(struct ring) rings;
    VECTOR(uint32_t) playing; /* the threads of this round */
    uint32_t round_steps;
    uint64_t round_bytes;
    uint64_t rounds;
    uint64_t live_bytes;
};

static void writer_deinit(struct writer *writer)
{
    VECTOR_EACH (ring, &writer->rings)
        VECTOR_FREE(&ring->steps);
    VECTOR_FREE(&writer->keys);
    map_deinit(&writer->slot_by_block);
    VECTOR_FREE(&writer->slots);
    VECTOR_FREE(&writer->vacant);
    VECTOR_FREE(&writer->vacated);
    VECTOR_FREE(&writer->rings);
    VECTOR_FREE(&writer->playing);
}

/* A failure shows in ferror. */
static void put(struct writer *writer, const void *bytes, size_t size)
{
    fwrite(bytes, 1, size, writer->script->file);
}

static void end_round(struct writer *writer)
{
    if (!writer->round_steps)
        return;
    put(writer, &(struct script_round){(uint32_t)writer->playing.count, writer->round_steps},
        sizeof(struct script_round));
    VECTOR_EACH (thread, &writer->playing)
        put(writer, &(struct script_part){*thread, (uint32_t)writer->rings.items[*thread].steps.count},
            sizeof(struct script_part));
    VECTOR_EACH (thread, &writer->playing) {
        struct ring *ring = &writer->rings.items[*thread];

        put(writer, ring->steps.items, ring->steps.count * sizeof *ring->steps.items);
        VECTOR_FREE(&ring->steps);
        writer->script->threads += !ring->rounds++;
    }
    VECTOR_EACH (slot, &writer->vacated)
        *VECTOR_ADD(&writer->vacant) = *slot;
    writer->vacated.count = 0;
    writer->playing.count = 0;
    writer->round_steps = 0;
    writer->round_bytes = 0;
    writer->rounds++;
}

/* A new thread begins a round, so that it can inherit the arena of one that was done by then. */
static void add_step(struct writer *writer, uint32_t number, struct script_step step)
{
    const struct process *process = writer->process;
    uint32_t thread =
        !number || process->threads.items[number - 1].tid == process->row.pid ? SCRIPT_MAIN_THREAD : number;
    struct ring *ring = &writer->rings.items[thread];
    size_t parts = writer->playing.count + !ring->steps.count;

    if (writer->round_steps == ROUND_MAX_STEPS || parts > ROUND_MAX_PARTS || (!ring->rounds && !ring->steps.count) ||
        (parts > 1 && writer->round_bytes + step.size > SHARED_ROUND_MAX_BYTES))
        end_round(writer);
    if (!ring->steps.count)
        *VECTOR_ADD(&writer->playing) = thread;
    *VECTOR_ADD(&ring->steps) = step;
    writer->round_steps++;
    writer->round_bytes += step.size;
}

/* Both fail if the event makes no sense. */
static bool add_allocation(struct writer *writer, const struct event *event)
{
    struct analysis *analysis = writer->analysis;
    struct owner owner;

    if (event->counter_set >= writer->keys.count)
        return false;
    const struct counter_set_key *key = &writer->keys.items[event->counter_set];
    if (key->stack_id >= analysis->stacks.nodes.count || key->thread > writer->process->threads.count)
        return false;
    if (key->heap != SCRIPT_HEAP || (analysis->filter.windowed && event->ms < analysis->filter.from_ms) ||
        !analysis_has_stack(analysis, key->stack_id, &owner))
        return true;
    if (!writer->vacant.count) {
        *VECTOR_ADD(&writer->vacant) = (uint32_t)writer->slots.count;
        *VECTOR_ADD(&writer->slots) = (struct slot){0};
    }
    uint32_t slot = writer->vacant.items[--writer->vacant.count];
    uint16_t shift = event->alignment ? (uint16_t)__builtin_ctzll(event->alignment) : 0;
    map_put(&writer->slot_by_block, event->block, slot + 1);
    writer->slots.items[slot] = (struct slot){event->size, key->thread};
    add_step(writer, key->thread, (struct script_step){.size = event->size, .slot = slot, .alignment_shift = shift});
    writer->live_bytes += event->size;
    writer->script->peak_bytes = MAX(writer->script->peak_bytes, writer->live_bytes);
    writer->script->allocs++;
    writer->script->aligned_allocs += shift != 0;
    return true;
}

static bool add_free(struct writer *writer, const struct event *event)
{
    if (event->thread > writer->process->threads.count)
        return false;
    uint32_t entry = map_get(&writer->slot_by_block, event->block);
    if (!entry)
        return true;
    uint32_t slot = entry - 1;
    struct slot block = writer->slots.items[slot];
    map_remove(&writer->slot_by_block, event->block);
    add_step(writer, event->thread ? event->thread : block.thread,
             (struct script_step){.size = block.size, .slot = slot, .is_free = true});
    *VECTOR_ADD(&writer->vacated) = slot;
    writer->live_bytes -= block.size;
    writer->script->frees++;
    writer->script->cross_thread_frees += event->thread && event->thread != block.thread;
    return true;
}

static bool add_events(struct writer *writer, struct error *error)
{
    struct recording *recording = writer->analysis->recording;
    const struct filter *filter = &writer->analysis->filter;
    CLEANUP(cleanup_event_reader)
    struct event_reader *reader = event_reader_create(recording, writer->process, 0, 0, error);
    enum read_result result = READ_FAILED;
    struct event event;

    while (reader && (result = event_reader_next(reader, &event, error)) == READ_ITEM) {
        if (filter->windowed && event.ms >= filter->to_ms)
            break;
        if (event.kind != EVENT_TRIM && !(event.kind == EVENT_FREE ? add_free : add_allocation)(writer, &event))
            return recording_report_damage(recording, error);
    }
    end_round(writer);
    return result != READ_FAILED && dropped_events_warn(recording, writer->process->row.id, filter->from_ms, error);
}

static bool report_unwritable(const char *folder, struct error *error)
{
    return error_set(error, "cannot write the calls to a file in %s: %s; set TMPDIR to a folder with room", folder,
                     strerror(errno));
}

bool script_write(struct script *script, struct analysis *analysis, const struct process *process, struct error *error)
{
    CLEANUP(writer_deinit) struct writer writer = {.script = script, .analysis = analysis, .process = process};
    const char *chosen = getenv("TMPDIR");
    const char *folder = chosen && *chosen ? chosen : P_tmpdir;
    AUTO_FREE char *path = text_format("%s/memtrack-replay.XXXXXX", folder);
    int descriptor = mkostemp(path, O_CLOEXEC);
    struct script_header header = {.magic = SCRIPT_MAGIC, .threads = (uint32_t)process->threads.count + 1};

    if (descriptor < 0)
        return report_unwritable(folder, error);
    unlink(path);
    if (!(script->file = fdopen(descriptor, "w"))) {
        close(descriptor);
        return report_unwritable(folder, error);
    }
    while (writer.rings.count < header.threads)
        *VECTOR_ADD(&writer.rings) = (struct ring){0};
    put(&writer, &header, sizeof header);
    if (!recording_load_counter_set_keys(analysis->recording, process, &writer.keys, error) ||
        !add_events(&writer, error))
        return false;
    header.slots = writer.slots.count;
    header.rounds = writer.rounds;
    header.threads_offset = (uint64_t)ftello(script->file);
    VECTOR_EACH (ring, &writer.rings)
        put(&writer, &ring->rounds, sizeof ring->rounds);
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
