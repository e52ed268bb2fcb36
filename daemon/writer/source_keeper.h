/* Keeps the table `source_lines` up to date: works out which lines each process's findings name, and reads those.
 *
 * Findings come from the whole file, so they get a small share of the time. The threads that read processes report
 * what has changed, and the thread that writes the file does the work. */
#pragma once

#include "process/credentials.h"
#include "store/batch.h"

struct source_keeper;

struct source_keeper *source_keeper_create(void);
void source_keeper_destroy(struct source_keeper *keeper);

/* At the start of an image. Its files are opened as `user`, which is copied, and is NULL for the daemon's own. */
void source_keeper_add_process(struct source_keeper *keeper, const struct process_row *process,
                               const struct credentials *user);
/* After each save. `bytes` is the most that the process has held. */
void source_keeper_note_save(struct source_keeper *keeper, const struct process_row *process, uint64_t bytes,
                             bool has_python);

/* These three are for the thread that writes `path`. */
bool source_keeper_is_due(struct source_keeper *keeper);
/* Whether a process has ended since the last refresh. */
bool source_keeper_has_ended_process(struct source_keeper *keeper);
/* Adds to `batch` the changes for the processes that have been saved since the last time. */
void source_keeper_refresh(struct source_keeper *keeper, const char *path, struct batch *batch);
