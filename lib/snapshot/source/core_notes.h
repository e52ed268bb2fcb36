/* The notes of a core file, which describe its process: the threads, the mapped files and the command. Linux and gdb
 * write the same kinds. A note that is damaged is left out. */
#pragma once

#include "base/interner.h"
#include "inject/hold.h"
#include "process/maps.h"

/* All zeros is empty. */
struct core_notes {
    int32_t pid;
    char *name; /* these two are NULL if no note has them */
    char *command;
    uint64_t page_size;       /* these four are from the auxiliary vector, and 0 if it lacks them */
    uint64_t program_headers; /* an address in the program */
    uint64_t random_bytes;    /* an address in the main thread's stack */
    uint64_t vdso;
    VECTOR(struct held_thread) threads;
    VECTOR(struct process_mapping) files; /* with no protections, and with a number for each path as their inodes */
    struct interner paths;
};

/* The ELF machine whose cores this build can read, or EM_NONE. */
extern const uint16_t core_native_machine;

/* Adds what one PT_NOTE segment says. */
void core_notes_parse(struct core_notes *notes, const uint8_t *bytes, size_t size);
void core_notes_deinit(struct core_notes *notes);
