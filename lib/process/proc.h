/* Small files under /proc. The caller frees the texts, which are NULL if they cannot be read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Reads /proc/PID/NAME whole, and adds a NUL. `size` may be NULL. */
char *proc_read(int32_t pid, const char *name, size_t *size);
char *proc_thread_name(int32_t pid, int32_t tid);
