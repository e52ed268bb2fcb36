/* Letting go of what a helper process inherited. */
#pragma once

#include <stddef.h>

/* Points the standard streams at /dev/null and closes all other descriptors but `kept`. Otherwise, whoever reads the
 * command's output through a pipe would wait for the helper too. */
void descriptors_let_go(const int *kept, size_t count);

/* Call it first in main. What the user preloads for the command is loaded here too, and may have descriptors open, as
 * tcmalloc's libunwind does. If those were closed, it would go on to write to whatever file got their numbers. */
void descriptors_note_libraries(void);
