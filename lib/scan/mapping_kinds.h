/* What lies behind a mapping, as far as its path tells. */
#pragma once

#include "process/maps.h"

bool mapping_is_hugetlb(const struct process_mapping *mapping);
/* The kernel shows a file behind these, but they are plain memory. */
bool mapping_is_plain_memory(const struct process_mapping *mapping);
/* Whether a page that was never touched has zeros, and not a file's bytes. It is asked of private mappings. */
bool mapping_is_anonymous(const struct process_mapping *mapping);
/* A device, or pages that the kernel provides. Reading them may do harm. */
bool mapping_is_device(const struct process_mapping *mapping);
/* The region that the tracer shares with the daemon, which is the largest part of the tracer's memory. */
bool mapping_is_tracers(const struct process_mapping *mapping);
bool mapping_is_brk_heap(const struct process_mapping *mapping);
