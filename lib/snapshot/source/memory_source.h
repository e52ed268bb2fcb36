/* The memory that a snapshot reads: that of a live process, or of a core file.
 *
 * A live process goes on running, so nothing that is read can be trusted, and two reads may disagree. Reading never
 * makes a page resident. A module's page that the process has not mapped in comes from the module's file. Any other
 * page that was never written, or that cannot be read, reads as zeros. */
#pragma once

#include <stdatomic.h>

#include "elf/code_image.h"
#include "scan/kernel_roots.h"
#include "scan/memory_reader.h"

enum region_kind {
    REGION_ANONYMOUS,
    REGION_BRK_HEAP,
    REGION_STACK,       /* a thread's stack, with its TLS and its descriptor */
    REGION_MODULE,      /* any part of a module, its .bss too */
    REGION_FILE,        /* a private or read-only mapping of a file that is no module */
    REGION_SHARED,      /* shared memory with no file on a disk behind it */
    REGION_SHARED_FILE, /* a writable shared mapping of a file; it may hold pointers, but the kernel can drop it */
};

/* The pages of these are a file's to the kernel, and yet may have been written by the process. */
static inline bool region_kind_is_shared(enum region_kind kind)
{
    return kind == REGION_SHARED || kind == REGION_SHARED_FILE;
}

/* Whole pages. Devices, the tracer's own memory and reservations with no page in use are in no region. Anonymous
 * mappings that adjoin and are alike make one region. */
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

/* What a core file says of its process. */
struct core_origin {
    char *program;      /* its path, or else its name */
    char *command;      /* the arguments with spaces between them, cut to 79 bytes */
    int64_t written_ms; /* when the file was last changed, in Unix time */
};

/* Only the files of this folder see inside this. */
struct source_state;

struct memory_source {
    int32_t pid;
    bool is_still; /* nothing can change: it is a core file, or the process is held for the whole read */
    bool is_copy;  /* reads come from a copy; unless that is still, its parts disagree, and reading again cannot tell */
    uint64_t page_size;
    uint64_t anonymous_bytes; /* resident and anonymous, in all regions */
    uint64_t unread_bytes;    /* in use, but swapped out or missing from the core file */
    int64_t held_ms;          /* how long the process has stood still, in all holds */

    VECTOR(struct source_region) regions; /* sorted by address */
    VECTOR(struct source_module) modules; /* sorted by address */
    struct thread_stacks stacks;
    VECTOR(struct held_thread) threads; /* as of the latest hold; empty if the process could not be held */

    struct core_origin core; /* all zeros for a live process */
    /* Modules whose files were needed, and are gone or are no longer the same: how many, and NULL or the path of one.
     */
    size_t missing_file_count;
    char *missing_file;

    /* The caller may set these two after opening. */
    bool must_not_be_stopped; /* every hold then fails */
    /* May be NULL. Once another thread has set it, or the process has ended or called exec, all reads give zeros. */
    const atomic_bool *is_cancelled;
    struct source_state *state;
};

/* Both need memory_source_deinit even after a failure, and the source must not be moved. Of the target, this uses
 * `pid`, `user` and `tracer_ranges`. Its errors call the process "it", while those of a core file name the file. */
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

/* Keeps the cache to about `most_bytes`, within its bounds of 1 and 8 MiB, and returns how much it may now take. */
uint64_t memory_source_limit_cache(struct memory_source *source, uint64_t most_bytes);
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
 * sets no deadline. Returns false if the process could not be stopped; `work` has then run while it went on. The
 * process stands still for at most 100 ms in all holds together, so if `work` is late, it is let go and the hold fails
 * too.
 *
 * The regions stay as they are, but pages in them that were first written since the last refresh can be read. */
bool memory_source_hold(struct memory_source *source, source_work *work, void *context);
/* Stops the process for as long as `work` takes. The regions and the modules are read again, and the source is still
 * until `work` returns. If this fails, `work` has not run, or what it read must be discarded. */
bool memory_source_hold_throughout(struct memory_source *source, source_work *work, void *context, struct error *error);

/* Copies the written pages of a live process, and reads only the copy from then on, so that the process may change or
 * end. The regions are read again. The process is held once, for the stacks, the pages that are changing, and as much
 * else as there is time for. If that is all, or the source was still already, it is still from then on. Otherwise later
 * holds fail, and leave `threads` as they were. Returns false, and goes on reading the process itself, if the copy
 * would take more than `most_bytes`. */
bool memory_source_copy(struct memory_source *source, uint64_t most_bytes);

/* Visits the values that the process has left with the kernel. A core file has none. */
void memory_source_visit_kernel_roots(struct memory_source *source, kernel_root_visitor *visit, void *context);

/* Visits a module's symbols, with the bias added: all that its file has, or else the exported ones. */
void memory_source_visit_symbols(struct memory_source *source, uint32_t module, code_symbol_visitor *visit,
                                 void *context);
/* Returns the address of a module's exported function or variable, or 0. */
uint64_t memory_source_find_export(struct memory_source *source, uint32_t module, const char *name);
