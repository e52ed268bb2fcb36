/* Closes the descriptors that a forked helper process has inherited. */
#pragma once

#include <stddef.h>

/* Points the standard streams at /dev/null and closes all other descriptors but `kept`. Otherwise, whoever reads the
 * command's output through a pipe would wait for the helper too. */
void descriptors_close_inherited(const int *kept, size_t count);

/* Call this first in main. A library that the user preloads for the command is loaded here too, and may open
 * descriptors, as tcmalloc's libunwind does. If those were closed, it would write to whichever files got their
 * numbers. */
void descriptors_note_libraries(void);
