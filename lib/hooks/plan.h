/* The entry patches of one module. A plan depends only on the module's file, so it serves every process. */
#pragma once

#include "elf/code_image.h"
#include "hooks/rules.h"

/* A heap whose allocator exports functions that the rules do not know, so that its blocks may come and go unseen. */
struct doubted_heap {
    char name[WIRE_HEAP_NAME_SIZE]; /* not used if the module serves malloc */
    char *functions;                /* the names of the first few, with commas between */
    size_t function_count;
};

/* All zeros is empty. */
struct hook_plan {
    VECTOR(struct wire_patch) patches;    /* their entries are the module's own addresses; some may be refused */
    VECTOR(size_t) rules;                 /* for each patch, the index of its rule */
    VECTOR(char *) blind_spots;           /* each completes a sentence that begins with the module's name */
    VECTOR(struct wire_patch) for_checks; /* a C++ runtime's operators, all or none, which only --check patches */
    VECTOR(struct doubted_heap) doubted_heaps;
    bool exports_malloc;
    bool is_libc;
    bool is_program;
};

/* `name` is the module's file name. It becomes the name of the heap if the module's allocator is not a known one. */
void hook_plan_init(struct hook_plan *plan, const struct hook_rules *rules, const struct code_image *image,
                    const char *name);
void hook_plan_deinit(struct hook_plan *plan);

/* The patches of a process, at run-time addresses. All zeros is empty. */
struct patch_list {
    struct wire_patch *items;
    size_t count;
    size_t capacity;
    bool past_libc; /* the loader finds malloc in libc at the latest, so later modules cannot serve it */
};

/* Adds the patches of a module that is loaded at `bias`. Modules come in the loader's order. */
void hook_plan_place(const struct hook_plan *plan, uint64_t bias, struct patch_list *patches);

/* Adds `for_checks`. Use this only with glibc's malloc, since another allocator may replace just some operators. */
void hook_plan_place_checks(const struct hook_plan *plan, uint64_t bias, struct patch_list *patches);

/* Completes "it was left alone because". */
const char *patch_refusal_text(enum wire_refusal refusal);
