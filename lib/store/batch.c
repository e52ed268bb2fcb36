#include "store/batch.h"

#include "store/batch_encoding.h"
#include "store/counter_sets.h"
#include "store/stacks.h"

void batch_deinit(struct batch *batch)
{
    buffer_deinit(&batch->bytes);
}

void batch_put_text_fact(struct batch *batch, const char *key, const char *value)
{
    PUT(batch, PUT_FACT, TEXT(key), TEXT(value));
}

void batch_put_number_fact(struct batch *batch, const char *key, int64_t value)
{
    PUT(batch, PUT_FACT, TEXT(key), NUMBER(value));
}

void batch_put_process(struct batch *batch, const struct process_row *process)
{
    PUT(batch, PUT_PROCESS, NUMBER(process->id), NUMBER(process->pid), NUMBER(process->parent_pid),
        TEXT(process_origin_names[process->origin]), TEXT(process->command), NUMBER(process->started_ms),
        NUMBER(process->ended_ms), TEXT(process_ending_names[process->ending]), NUMBER(process->exit_code),
        NUMBER(process->signal), NUMBER(process->events), TEXT(process->host), NUMBER(process->rank),
        NUMBER(process->sample_bytes));
}

void batch_put_heap(struct batch *batch, const struct heap_row *heap)
{
    PUT(batch, PUT_HEAP, NUMBER(heap->process_id), NUMBER(heap->number), TEXT(heap->name), NUMBER(heap->allocs),
        NUMBER(heap->frees), NUMBER(heap->bytes), NUMBER(heap->live_blocks), NUMBER(heap->live_bytes),
        NUMBER(heap->earlier_frees), NUMBER(heap->peak_blocks), NUMBER(heap->peak_bytes), NUMBER(heap->peak_ms),
        NUMBER(heap->peak_epoch), TEXT(heap_kind_names[heap->kind]), NUMBER(heap->reserved_bytes),
        NUMBER(heap->peak_reserved_bytes));
    if (heap->sample_bytes)
        PUT(batch, PUT_SAMPLED_HEAP, NUMBER(heap->process_id), NUMBER(heap->number), TEXT(heap->name),
            NUMBER(heap->sample_bytes));
}

void batch_put_hook(struct batch *batch, const struct hook_row *hook)
{
    PUT(batch, PUT_HOOK, NUMBER(hook->process_id), TEXT(hook->heap), TEXT(hook->function), NUMBER(hook->matches));
}

void batch_put_thread(struct batch *batch, const struct thread_row *thread)
{
    PUT(batch, PUT_THREAD, NUMBER(thread->process_id), NUMBER(thread->number), NUMBER(thread->tid), TEXT(thread->name),
        NUMBER(thread->started_ms), NUMBER(thread->ended_ms));
}

void batch_put_module(struct batch *batch, const struct module_row *module)
{
    PUT(batch, PUT_MODULE, NUMBER(module->process_id), NUMBER(module->number), NUMBER(module->binary_id),
        NUMBER(module->start), NUMBER(module->end), NUMBER(module->loaded_ms), NUMBER(module->unloaded_ms),
        NUMBER(module->stack_id));
}

void batch_put_counter_set_blob(struct batch *batch, uint32_t process_id, size_t number,
                                const struct counter_set *counter_sets, size_t count, const struct heap_row *heaps)
{
    CLEANUP(buffer_deinit) struct buffer blob = {0};

    counter_set_blob_join(&blob, counter_sets, count, heaps);
    PUT(batch, PUT_COUNTER_SET_BLOB, NUMBER(process_id), NUMBER(number), NUMBER(count), COLUMNS(blob));
}

void batch_put_binary(struct batch *batch, const struct binary_row *binary)
{
    PUT(batch, PUT_BINARY, NUMBER(binary->id), TEXT(binary->name), TEXT(binary->path), TEXT(binary->build_id),
        TEXT(binary->identity));
}

void batch_put_warning(struct batch *batch, const struct warning_row *warning)
{
    PUT(batch, PUT_WARNING, NUMBER(warning->process_id), NUMBER(warning->lost), TEXT(warning->message));
}

void batch_put_mark(struct batch *batch, const struct mark_row *mark)
{
    PUT(batch, PUT_MARK, TEXT(mark->name), NUMBER(mark->ms), NUMBER(mark->process_id));
}

void batch_put_timeline(struct batch *batch, const struct timeline_row *point)
{
    PUT(batch, PUT_TIMELINE, NUMBER(point->process_id), TEXT(point->heap), NUMBER(point->ms),
        NUMBER(point->live_blocks), NUMBER(point->live_bytes), NUMBER(point->peak_bytes), NUMBER(point->allocs),
        NUMBER(point->bytes), NUMBER(point->reserved_bytes));
}

void batch_clear_sites(struct batch *batch, uint32_t process_id)
{
    PUT(batch, CLEAR_SITES, NUMBER(process_id));
}

void batch_put_site(struct batch *batch, const struct site_row *site)
{
    PUT(batch, PUT_SITE, NUMBER(site->process_id), TEXT(site->heap), TEXT(site->module), TEXT(site->module_path),
        TEXT(site->function), TEXT(site->file), NUMBER(site->line), NUMBER(site->offset), NUMBER(site->stack_id),
        NUMBER(site->allocs), NUMBER(site->bytes), NUMBER(site->live_blocks), NUMBER(site->live_bytes));
}

void batch_put_address(struct batch *batch, const struct address_row *address)
{
    PUT(batch, PUT_ADDRESS, NUMBER(address->id), NUMBER(address->binary_id), NUMBER(address->offset),
        NUMBER(address->python));
}

void batch_put_string(struct batch *batch, uint32_t id, const char *string)
{
    PUT(batch, PUT_STRING, NUMBER(id), TEXT(string));
}

void batch_put_symbol(struct batch *batch, const struct symbol_row *symbol)
{
    PUT(batch, PUT_SYMBOL, NUMBER(symbol->address_id), NUMBER(symbol->level), NUMBER(symbol->function_id),
        NUMBER(symbol->file_id), NUMBER(symbol->line), NUMBER(symbol->inlined));
}

void batch_put_stack_blob(struct batch *batch, uint32_t first_id, const struct stack_node *nodes, size_t count)
{
    CLEANUP(buffer_deinit) struct buffer blob = {0};

    stack_blob_join(&blob, first_id, nodes, count);
    PUT(batch, PUT_STACK_BLOB, NUMBER(first_id), NUMBER(count), COLUMNS(blob));
}

void batch_put_event_chunk(struct batch *batch, uint32_t process_id, struct chunk_writer *chunk)
{
    CLEANUP(buffer_deinit) struct buffer blob = {0};

    if (!chunk_event_count(chunk))
        return;
    columns_join(&blob, chunk->columns, CHUNK_COLUMNS);
    PUT(batch, PUT_EVENT_CHUNK, NUMBER(process_id), NUMBER(chunk->first.events), NUMBER(chunk->now.events),
        NUMBER(chunk->first.blocks), NUMBER(chunk->now.blocks), NUMBER(chunk->now.ms), COLUMNS(blob));
    chunk_start_next(chunk);
}

bool batch_drop_events(struct batch *batch)
{
    enum { PROCESS_ID, END_EVENT = 2, LAST_MS = 5, CHUNK_VALUES = 7 }; /* as batch_put_event_chunk puts them */
    struct cursor changes = cursor_over(batch->bytes.items, batch->bytes.count);
    struct batch kept = {0};
    bool had_events = false;

    while (cursor_left(&changes)) {
        const uint8_t *start = changes.next;
        bool is_chunk = cursor_number(&changes) == PUT_EVENT_CHUNK;
        uint64_t count = cursor_number(&changes);
        uint64_t numbers[CHUNK_VALUES] = {0};

        for (size_t index = 0; index < count; index++) {
            struct batch_value value = batch_decode_value(&changes);

            if (is_chunk)
                numbers[index] = value.number;
        }
        if (is_chunk)
            PUT(&kept, PUT_DROPPED, NUMBER(numbers[PROCESS_ID]), NUMBER(numbers[END_EVENT]), NUMBER(numbers[LAST_MS]),
                NUMBER(true));
        else
            buffer_put(&kept.bytes, start, (size_t)(changes.next - start));
        had_events |= is_chunk;
    }
    batch_deinit(batch);
    *batch = kept;
    return had_events;
}
