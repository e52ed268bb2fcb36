/* Prints a stack as indented lines under a table's latest row. */
#pragma once

#include "client/output/report.h"
#include "client/output/table.h"

/* Puts the owner's callers: the nearest few, or all if --top is given. */
void stack_text_put(struct table *table, const struct report *report, uint32_t stack_id);
/* Puts the title and the owner, and then the owner's callers if --top is given, or else its Python line. */
void stack_text_put_titled(struct table *table, const struct report *report, const char *title, uint32_t stack_id);
/* Puts only the line that `--by python` would show, if there is one. */
void stack_text_put_python(struct table *table, const struct report *report, uint32_t stack_id);
