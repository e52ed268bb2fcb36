/* The thread that names the stack table's addresses as they appear. Nothing else waits for it until the end. */
#pragma once

#include "daemon/writer/writer.h"

struct symbolizer;

struct symbolizer *symbolizer_start(struct stack_table *stack_table, struct writer *writer, uint32_t earlier_strings);
/* How many addresses have no names yet. */
size_t symbolizer_backlog(struct symbolizer *symbolizer);
/* Returns when every address has been handed to the writer. */
void symbolizer_finish(struct symbolizer *symbolizer);
