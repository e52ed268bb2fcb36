/* What the viewer offers to the client: two commands, and the page as a file. */
#pragma once

#include "client/output/report.h"

extern const struct command view_command;
extern const struct command top_command;

/* Writes the page of `memtrack view` as one file. `*is_partial` says whether some views were left out for size. */
bool saved_page_write(struct report *report, FILE *out, bool *is_partial, struct error *error);
