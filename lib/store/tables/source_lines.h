/* The text of the source lines that findings name. The daemon reads it while recording, since the files may be edited,
 * or on another machine, by the time anybody asks. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

/* To update a process's lines, clear them and put them all again. */
void batch_clear_source_lines(struct batch *batch, uint32_t process_id);
void batch_put_source_line(struct batch *batch, uint32_t process_id, const char *file, uint32_t line,
                           const char *line_text);

/* Returns NULL if the recording has no text for that line, or if `file` is NULL. The caller frees the text. */
char *source_lines_find(struct recording *recording, const struct process *process, const char *file, uint32_t line);
