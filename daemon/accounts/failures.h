/* The requests for memory that failed in one process image, counted by stack and thread.
 *
 * A failure stays open for its thread's next few requests. If one of those gets what it was after, it was only a probe,
 * as when a runtime asks for less and less until it succeeds. */
#pragma once

#include "daemon/accounts/origin.h"
#include "daemon/traced/stack_resolver.h"
#include "store/tables/oom_history.h"

struct failure_counter;

/* All zeros is empty. */
struct failures {
    VECTOR(struct failure_counter) counters;
    struct map numbers;    /* of the counters, by stack and thread */
    VECTOR(uint32_t) open; /* the indexes of those that have open failures */
    uint32_t saved_count;  /* of the rows in the file */
    bool has_unsaved;
    bool has_new_stack; /* since the last save */
};

struct memory_request {
    const struct origin *origin; /* for a failed request, its detail is a wire_failure */
    const struct stack_path *path;
    uint64_t size;
    int64_t ms;
};

void failures_add(struct failures *failures, const struct memory_request *request, bool is_of_pool);
/* Call it for each allocation and mapping while any failure is open. */
void failures_note_success(struct failures *failures, const struct memory_request *request);

void failures_save(struct failures *failures, const struct heap_row *heaps, struct batch *batch);
void failures_deinit(struct failures *failures);
