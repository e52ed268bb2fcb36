/* A stack as notes under a row of a table. */
#pragma once

#include "client/report.h"
#include "client/table.h"

/* The owner's callers: the nearest few, or all if --top is given. */
void stack_text_put(struct table *table, const struct report *report, uint32_t stack_id);
/* The owner too, after a title. */
void stack_text_put_titled(struct table *table, const struct report *report, const char *title, uint32_t stack_id);
/* Only the line that `--by python` would show, if there is one. */
void stack_text_put_python(struct table *table, const struct report *report, uint32_t stack_id);
