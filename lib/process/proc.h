/* Small files under /proc. The caller frees the texts, which are NULL if they cannot be read. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

/* Reads /proc/PID/NAME whole, and adds a NUL. `size` may be NULL. */
char *proc_read(int32_t pid, const char *name, size_t *size);
char *proc_thread_name(int32_t pid, int32_t tid);
/* The value of one line of /proc/PID/status, such as "State". */
char *proc_status(int32_t pid, const char *key);
/* The same for a number; 0 if there is none. */
long proc_status_number(int32_t pid, const char *key);
/* Where a field after the name begins in the line of /proc/PID/stat, or NULL. They count from 1, as in proc(5). */
const char *proc_stat_field(const char *line, int number);
/* By the environment that it started with; negative if it has none. */
int32_t proc_rank(int32_t pid);
/* The name of this machine. It is never freed. */
const char *proc_host(void);

/* All zeros is empty. */
struct pid_list {
    int32_t *items;
    size_t count;
    size_t capacity;
};

static inline void pid_list_deinit(struct pid_list *list)
{
    VECTOR_FREE(list);
}

/* Both add to the list. Parents come before their children. */
void proc_list_threads(int32_t pid, struct pid_list *threads);
void proc_list_descendants(int32_t pid, struct pid_list *descendants);
