/* Detects the allocators in one module, by matching its symbols against the rules. A family's rules apply only if the
 * module has enough of that family's functions. */
#pragma once

#include "elf/code_image.h"
#include "hooks/rules.h"

struct hook_match {
    const struct hook_rule *rule;
    uint64_t address;
    uint64_t size;
    bool is_exported;
    bool is_clone; /* a copy that the compiler made, whose arguments may differ */
    char name[WIRE_NAME_SIZE];
    uint64_t helpers[WIRE_MAX_HELPERS]; /* the addresses of the rule's helper functions, or 0 */
};

struct family_evidence {
    bool has_free;        /* a free function that only this family has */
    bool has_shared_free; /* a free function that an earlier family has too, such as sdallocx */
    bool has_allocation;
    bool has_clue;
    bool is_excluded;
    bool is_own_library; /* the module is this allocator and nothing else */
};

/* An export that is named like an allocator's function, and that no rule mentions. */
struct unknown_export {
    const struct hook_rule *rule; /* the RULE_EXPORTS that it matches */
    char name[WIRE_NAME_SIZE];
};

struct allocator_detection {
    const struct hook_rules *rules;
    VECTOR(struct hook_match) matches;    /* sorted by address, with one for each address */
    VECTOR(struct hook_match) forwarders; /* the operators of a shared C++ runtime, which only call malloc and free */
    VECTOR(struct unknown_export) unknown_exports;
    struct family_evidence *families; /* one for each of the rules' families */
    bool has_malloc;                  /* the module defines both malloc and free */
    bool exports_malloc;
    const char *allocator; /* the name of the known allocator that the module has, or NULL */
};

void allocator_detection_init(struct allocator_detection *detection, const struct hook_rules *rules,
                              const struct code_image *image);
void allocator_detection_deinit(struct allocator_detection *detection);
