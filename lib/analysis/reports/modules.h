/* The modules of each process: when they were there, who opened them, and what they allocated. */
#pragma once

#include "analysis/groups.h"

/* One binary in one process image, however often it was loaded: stacks name the binary, not the load. */
struct module_use {
    const struct process *process;
    const struct binary_row *binary;
    uint32_t loads;
    int64_t loaded_ms;            /* of the first load */
    int64_t unloaded_ms;          /* of the last unload; unknown if it stayed */
    uint32_t stack_id;            /* of the first dlopen, or 0 */
    struct frame_position opener; /* its node is 0 if nobody is known to have opened it */
    const char *heap;             /* that `figures` are about: the filter's heap, or else malloc */
    uint64_t figures[FIGURE_COUNT];
    bool has_mmap; /* the filter lets the heap mmap pass */
    uint64_t mmap_bytes;
};

struct module_uses {
    VECTOR(struct module_use);
};

/* Lists the modules that pass the filter and were loaded during its window, by process and in the order of loading. */
bool modules_list(struct analysis *analysis, struct module_uses *uses, struct error *error);

/* When a process that passes the filter last opened a module, which roughly ends its start-up; 0 if none did. */
int64_t modules_last_opened_ms(struct analysis *analysis);
