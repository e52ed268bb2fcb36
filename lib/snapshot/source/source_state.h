/* The inside of a memory_source. A live process, a copy and a core file differ only in their source_kind: each gives a
 * list of mappings and the pages in them, from which the modules, the stacks and the regions are worked out alike.
 *
 *     process_source.c, holding.c       a live process
 *     copied_source.c, page_copy.c      a copy of its memory
 *     core_source.c, core_file.c        a core file
 *     modules.c, module_files.c         which mappings are modules, and the files behind them
 *     regions.c                         cuts the mappings into regions
 *     reading.c, page_cache.c           reads the memory */
#pragma once

#include "snapshot/source/memory_source.h"
#include "snapshot/source/page_cache.h"

enum { SOURCE_RUN_SIZE = 1 << 18, MOST_OPEN_MODULE_FILES = 16 };

struct source_kind {
    /* Sets the page_state at `address` as it is now, and returns how many of `size` bytes from there on share it, which
     * is at least 1. PAGE_SWAPPED stands for any page that is in use and cannot be had. */
    uint64_t (*probe)(struct memory_source *source, uint64_t address, uint64_t size, uint8_t *state);
    /* Copies from pages that were just probed as resident. Returns how many bytes it could. */
    size_t (*copy)(struct memory_source *source, uint64_t address, void *bytes, size_t size);
    /* Ranges come in the order of their addresses. A copy keeps the regions that it was made with, and lacks this. */
    struct page_states (*read_states)(struct memory_source *source, const struct process_mapping *mapping,
                                      uint64_t start, uint64_t end);
    /* Returns the file whose start is mapped at `header`, or NULL. */
    struct elf_file *(*open_file)(struct memory_source *source, const struct process_mapping *header);
    /* Reads the mappings, the stacks and the regions again. It is NULL where they cannot change. */
    void (*refresh)(struct memory_source *source);
    /* May be NULL. */
    void (*visit_kernel_roots)(struct memory_source *source, kernel_root_visitor *visit, void *context);
    void (*close)(struct memory_source *source);
};

/* The pages of one of a module's loaded segments. */
struct module_segment {
    uint64_t start;
    uint64_t end;
    uint32_t module; /* an index in the modules, unless it is the tracer's */
    int protection;
    bool is_tracers;
};

struct module_file {
    struct process_mapping header; /* the mapping with the ELF header; it owns its path */
    struct elf_file *elf;          /* NULL while it is closed */
    bool is_missing;
    bool was_missed; /* it counts in the source's missing files */
};

/* All zeros is empty. */
struct module_files {
    VECTOR(struct module_file *) list; /* by the module's index */
    struct module_file *open[MOST_OPEN_MODULE_FILES];
    size_t next_open;
};

struct source_state {
    struct page_cache cache;
    uint64_t run[SOURCE_RUN_SIZE / WORD];
    bool has_ended;    /* a read has shown that the process has ended or called exec */
    int64_t rested_ns; /* when the next hold may begin, on CLOCK_MONOTONIC */

    const struct source_kind *kind;
    struct live_process *process; /* one of these two is set */
    struct core_file *core;
    struct memory_copy *copy;  /* it goes with `process` */
    bool has_estimated_states; /* PAGE_SWAPPED in a region's states then means only that a page may be in use */
    uint64_t tracer_ranges;    /* as in scan_target */
    struct process_maps maps;
    VECTOR(struct module_segment) segments; /* sorted by their starts */
    struct module_files files;
};

/* Begins to open a source. */
void source_init(struct memory_source *source, const struct source_kind *kind);

enum page_content {
    CONTENT_UNTOUCHED, /* zeros */
    CONTENT_MISSING,   /* zeros, in place of bytes that cannot be had */
    CONTENT_OF_FILE,
    CONTENT_WRITTEN,
};

/* Reads around the cache, within one mapping. `file` is that of the module which the range is part of, or NULL. Returns
 * the length of the first part whose pages have the same content, which is at least 1. */
size_t source_fetch(struct memory_source *source, const struct process_mapping *mapping, struct module_file *file,
                    uint64_t address, void *bytes, size_t size, enum page_content *content);

/* Reads any mapping but a device, for the code that works out the regions. `file` may be NULL. */
struct mapping_reader {
    struct memory_source *source;
    struct module_file *file;
};

/* Borrows the reader. */
struct byte_reader mapping_reader_bytes(struct mapping_reader *reader);
