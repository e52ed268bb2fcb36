/* Cuts a source's mappings into regions. The kernel's mappings do not follow their purposes: it merges a module's .bss
 * or a thread's stack with what lies beside it, and splits one heap wherever a part of it was given advice. */
#pragma once

#include "snapshot/source/source_state.h"

/* Makes one mapping of anonymous ones that adjoin and are alike. */
void regions_join_mappings(struct process_maps *maps);

/* Replaces the stacks, the regions and the totals, from the mappings and the modules that the source has. */
void regions_read(struct memory_source *source);
void regions_forget(struct memory_source *source);

/* What a mapping is, where it is neither a module's nor a stack. */
enum region_kind region_kind_of_mapping(const struct process_mapping *mapping);
/* Returns the first region that ends above `address`, or NULL. */
const struct source_region *regions_seek(const struct memory_source *source, uint64_t address);
