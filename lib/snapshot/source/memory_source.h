/* The memory that a snapshot reads: that of a live process, or of a core file.
 *
 * A live process goes on running, so nothing that is read can be trusted, and two reads may disagree. Reading never
 * makes a page resident. A page that was never written, or that cannot be read, reads as zeros. */
#pragma once

#include <stdatomic.h>

#include "elf/code_image.h"
#include "scan/memory_reader.h"

enum region_kind {
    REGION_ANONYMOUS,
    REGION_BRK_HEAP,
    REGION_STACK,  /* a thread's stack, with its TLS and its descriptor */
    REGION_MODULE, /* any part of a module, its .bss too */
    REGION_FILE,   /* a private mapping of a file that is no module */
    REGION_SHARED,
};

/* Whole pages. Devices and the tracer's own memory are in no region. */
struct source_region {
    uint64_t start;
    uint64_t end;
    enum region_kind kind;
    int protection;  /* PROT_ bits */
    uint32_t module; /* for REGION_MODULE, an index in `modules` */
    struct page_states states;
};

struct source_module {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    char *path;
    const char *name; /* the last part of the path */
};

/* Only `memory_source.c` and the two kinds of source see inside this. */
struct source_state;

struct memory_source {
    int32_t pid;
    bool is_still; /* nothing can change: it is a core file, or the process is held for the whole read */
    uint64_t page_size;
    uint64_t anonymous_bytes; /* resident and anonymous, in all regions */
    uint64_t unread_bytes;    /* in use, but swapped out or missing from the core file */
    int64_t held_ms;          /* the longest time for which the process has stood still */

    VECTOR(struct source_region) regions; /* sorted by address */
    VECTOR(struct source_module) modules; /* sorted by address */
    struct thread_stacks stacks;
    VECTOR(struct held_thread) threads; /* as of the latest hold; empty if the process could not be held */

    /* May be NULL. Once another thread has set it, or the process has ended or called exec, all reads give zeros. */
    const atomic_bool *is_cancelled;
    struct source_state *state;
};

/* Both need memory_source_deinit even after a failure. Of the target, this uses `pid`, `user` and `tracer_ranges`. */
bool memory_source_open_process(struct memory_source *source, const struct scan_target *target, struct error *error);
bool memory_source_open_core(struct memory_source *source, const char *path, struct error *error);
void memory_source_deinit(struct memory_source *source);
/* Whether reads have stopped working part of the way through, so that all results must be discarded. */
bool memory_source_has_failed(const struct memory_source *source);

/* Reads through a cache, which makes small reads near recent ones cheap. Returns false, with zeros in place of the
 * missing bytes, unless all of the range lies in regions. */
bool memory_source_read(struct memory_source *source, uint64_t address, void *bytes, size_t size);
uint64_t memory_source_word(struct memory_source *source, uint64_t address);
/* Reads a string of at most `size - 1` bytes. Fails unless it ends by then. */
bool memory_source_text(struct memory_source *source, uint64_t address, char *text, size_t size);
/* For reading much memory in order. Moves `run` on to the next words below `end` that have ever been written, if there
 * are any. Start it with only an address. The words last until the next call of this function. */
bool memory_source_next_run(struct memory_source *source, struct word_run *run, uint64_t end);

/* Empties the caches, so that later reads see the process as it is now. */
void memory_source_forget(struct memory_source *source);
/* The same, and reads the regions, the states of their pages and the stacks again. Modules stay as they are. */
void memory_source_refresh(struct memory_source *source);

/* Returns NULL for an address that is in no region. */
const struct source_region *memory_source_region(const struct memory_source *source, uint64_t address);
/* How many bytes of a range are resident and anonymous. */
uint64_t memory_source_resident(const struct memory_source *source, uint64_t start, uint64_t end);

/* `work` must return once clock_ns(CLOCK_MONOTONIC) has passed `deadline_ns`. */
typedef void source_work(void *context, int64_t deadline_ns);
/* Stops the process, fills in `threads`, empties the caches and calls `work`. A source that is still needs no stop, and
 * sets no deadline. Returns false if the process could not be stopped; `work` has then run while it went on. */
bool memory_source_hold(struct memory_source *source, source_work *work, void *context);

/* Visits a module's symbols, with the bias added: all that its file has, or else the exported ones. */
void memory_source_visit_symbols(struct memory_source *source, uint32_t module, code_symbol_visitor *visit,
                                 void *context);
/* Returns the address of a module's exported function or variable, or 0. */
uint64_t memory_source_find_export(struct memory_source *source, uint32_t module, const char *name);
