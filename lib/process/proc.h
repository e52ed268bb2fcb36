/* What /proc tells of a process. A thread's id may be given as a pid. The caller frees the texts that are returned,
 * which are NULL if they cannot be read. */
#pragma once

#include "base/vector.h"

/* Opens a file under /proc/PID, with O_CLOEXEC added to `flags`. */
int proc_open(int32_t pid, int flags, const char *format, ...) PRINTF_LIKE(3);
/* Both read a file of the kernel's whole, and add a NUL. The second reads /proc/PID/NAME. `size` may be NULL. */
char *proc_read_file(const char *path, size_t *size);
char *proc_read(int32_t pid, const char *name, size_t *size);
/* Unlike /proc/PID/mem, this reads only memory that the process itself could read. */
bool proc_read_memory(int32_t pid, uint64_t address, void *bytes, size_t size);
char *proc_thread_name(int32_t pid, int32_t tid);
/* The value of one line of /proc/PID/status, such as "Uid". As a number, it is 0 if there is no such line. */
char *proc_status(int32_t pid, const char *key);
long proc_status_number(int32_t pid, const char *key);
/* The letter that ps shows for the state, such as 'R' or 'Z'; 0 if there is no such process. */
char proc_state(int32_t pid);
/* Where a field after the name begins in the line of /proc/PID/stat, or NULL. Fields count from 1, as in proc(5). */
const char *proc_stat_field(const char *line, int number);
/* The rank of the process in a distributed job, from the environment that it started with; negative if it has none. */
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
