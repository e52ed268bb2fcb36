/* What the caller of a scan knows about the process, apart from its blocks. Only `pid` is required. The scan owns
 * nothing in here, and keeps pointers to the modules. */
#pragma once

#include "inject/hold.h"
#include "process/credentials.h"
#include "process/maps.h"

struct target_module {
    uint64_t start;
    uint64_t end;
    const char *name;   /* the last part of its path */
    uint32_t binary_id; /* the caller's number for its file, which comes back in the roots */
    bool is_tracer;
    bool is_allocator; /* a library, other than libc, that serves malloc; its globals are not roots */
};

struct ended_thread {
    uint64_t self;      /* what pthread_self returned in it */
    int64_t started_ms; /* on the clock of the blocks' `allocated_ms` */
};

struct scan_target {
    int32_t pid;
    const struct credentials *user; /* as whom its files in /proc are opened; NULL for our own user */
    VECTOR(struct target_module) modules;
    uint64_t tracer_ranges;      /* the address of the tracer's list of its own memory; see WIRE_OWN_MEMORY */
    struct process_maps earlier; /* its mappings at the attach or the fork from which on its blocks are known */

    /* address_space_read does not use the rest. */
    struct {
        const struct held_thread *items;
        size_t count;
    } threads;
    VECTOR(struct ended_thread) ended_threads; /* oldest first */
    bool has_python;
    bool has_other_malloc;    /* malloc is not glibc's */
    bool has_guards;          /* each block of malloc follows a struct wire_guard */
    bool has_unlisted_blocks; /* any heap may have live blocks that its source does not know */
    bool is_childless_fork;   /* its blocks date from after its fork, and it is not known to have forked itself */
};
