/* Changes to a recording, gathered on any thread without touching SQLite, for the one writer to apply in order.
 * A batch copies all that it is given. A process's row must come before the rows that belong to it.
 * The modules in tables/ have the batch_put functions of their own tables. */
#pragma once

#include "store/format/event_chunk.h"
#include "store/model.h"

/* All zeros is empty. */
struct batch {
    struct buffer bytes; /* see batch_encoding.h */
};

void batch_deinit(struct batch *batch);

/* A fact is a row of the table `recording`. */
void batch_put_text_fact(struct batch *batch, const char *key, const char *value);
void batch_put_number_fact(struct batch *batch, const char *key, int64_t value);

/* These replace an earlier version of the row. */
void batch_put_process(struct batch *batch, const struct process_row *process);
void batch_put_heap(struct batch *batch, const struct heap_row *heap);
void batch_put_hook(struct batch *batch, const struct hook_row *hook);
void batch_put_thread(struct batch *batch, const struct thread_row *thread);
void batch_put_module(struct batch *batch, const struct module_row *module);
void batch_put_counter_set_blob(struct batch *batch, uint32_t process_id, size_t number,
                                const struct counter_set *counter_sets, size_t count, const struct heap_row *heaps);

void batch_put_binary(struct batch *batch, const struct binary_row *binary);
void batch_put_warning(struct batch *batch, const struct warning_row *warning);
void batch_put_mark(struct batch *batch, const struct mark_row *mark);
void batch_put_timeline(struct batch *batch, const struct timeline_row *point);
void batch_clear_sites(struct batch *batch, uint32_t process_id);
void batch_put_site(struct batch *batch, const struct site_row *site);
void batch_put_address(struct batch *batch, const struct address_row *address);
void batch_put_string(struct batch *batch, uint32_t id, const char *text);
void batch_put_symbol(struct batch *batch, const struct symbol_row *symbol);
void batch_put_stack_blob(struct batch *batch, uint32_t first_id, const struct stack_node *nodes, size_t count);
/* Takes the chunk's events, if it has any, and starts the next chunk. */
void batch_put_event_chunk(struct batch *batch, uint32_t process_id, struct chunk_writer *chunk);
/* Replaces the batch's events with a note that they were dropped. Returns whether the batch had any. */
bool batch_drop_events(struct batch *batch);
