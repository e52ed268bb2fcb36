/* The thread that names the stack table's addresses as they appear. Nothing else waits for it until the end. */
#pragma once

#include "daemon/symbols/stack_table.h"

struct symbolizer;

/* Takes the contents of a batch, after which the stack table's first `named` addresses have their names. */
typedef void names_sink(void *context, struct batch *batch, size_t named);

/* `earlier_strings` is how many strings the file has already. Returns NULL if no thread can be started. */
struct symbolizer *symbolizer_start(struct stack_table *stack_table, uint32_t earlier_strings, names_sink *sink,
                                    void *context);
/* How many addresses have no names yet. */
size_t symbolizer_backlog(struct symbolizer *symbolizer);
/* Returns when every address has been handed to the sink. */
void symbolizer_finish(struct symbolizer *symbolizer);
