/* Which of a module's functions the rules apply to, and what allocators it has. */
#pragma once

#include "elf/code_image.h"
#include "hooks/rules.h"

struct hook_match {
    const struct hook_rule *rule;
    uint64_t address;
    uint64_t size;
    bool is_exported;
    bool is_clone; /* a compiler's copy, with other arguments */
    char name[WIRE_NAME_SIZE];
    uint64_t helpers[WIRE_MAX_HELPERS]; /* the addresses of the rule's, or 0 */
};

struct family_evidence {
    bool has_free;        /* one that only this family has */
    bool has_shared_free; /* one that is among the standard names too, as sdallocx is */
    bool has_allocation;
    bool has_clue;
    bool is_excluded;
    bool is_own_library; /* the module is this allocator and nothing else */
};

/* An export that has the looks of an allocator's function, and that no rule mentions. */
struct unknown_export {
    const struct hook_rule *rule; /* the RULE_EXPORTS that it matches */
    char name[WIRE_NAME_SIZE];
};

struct allocator_detection {
    const struct hook_rules *rules;
    VECTOR(struct hook_match) matches;    /* by address, one for each */
    VECTOR(struct hook_match) forwarders; /* the operators of a shared C++ runtime */
    VECTOR(struct unknown_export) unknown_exports;
    struct family_evidence *families; /* by index */
    bool has_malloc;                  /* and free */
    bool exports_malloc;
    const char *allocator; /* the name of the known one that it has, or NULL */
};

void allocator_detection_init(struct allocator_detection *detection, const struct hook_rules *rules,
                              const struct code_image *image);
void allocator_detection_deinit(struct allocator_detection *detection);
