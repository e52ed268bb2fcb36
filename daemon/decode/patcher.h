/* Finds the allocator functions in the modules that one process loads, and sends the tracer a patch for each. Patches
 * pile up until the process asks for a reply. */
#pragma once

#include "daemon/accounts/accounts.h"
#include "daemon/decode/planner.h"
#include "daemon/decode/source.h"
#include "daemon/traced/process.h"

/* Start with the first four fields, and zeros. */
struct patcher {
    struct planner *planner;
    struct traced_process *process;
    struct accounts *accounts;
    struct batch *rows;
    struct rule_set *rule_set; /* NULL until the user's hooks are known */
    uint32_t *hook_matches;    /* how many functions each of the user's rules has matched */
    struct patch_list patches; /* for the next reply */
    bool replied_with_patches; /* the latest reply had some */
    struct process_maps maps;  /* as they were at the attach */
};

/* Takes the rules of --hook. Only the first call counts. */
void patcher_set_hooks(struct patcher *patcher, const char *hooks);
/* Adds the module to the process, and plans its patches. `stack_id` is that of its dlopen, or 0. */
void patcher_load_module(struct patcher *patcher, const struct wire_module *module, const char *path,
                         uint32_t stack_id);
void patcher_reply(struct patcher *patcher, struct source *source, uint32_t request);
void patcher_deinit(struct patcher *patcher);
