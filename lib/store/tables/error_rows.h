/* Misuse of the heap, such as a double free: the table `errors`, and the table `checks`, which says what kinds of
 * misuse each process was watched for. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

enum heap_error {
    ERROR_DOUBLE_FREE,
    ERROR_INVALID_FREE,
    ERROR_MISMATCHED_FREE,
    ERROR_OVERFLOW,
    ERROR_UNDERFLOW,
    ERROR_WRITE_AFTER_FREE,
    HEAP_ERRORS,
};

extern const char *const heap_error_names[HEAP_ERRORS];

/* All the errors of one kind with the same three stacks. A stack that is unknown is 0. */
struct error_row {
    uint32_t process_id;
    uint32_t number;
    enum heap_error kind;
    uint32_t stack_id; /* where the error was detected */
    uint32_t allocated_stack_id;
    uint32_t freed_stack_id;
    uint64_t count;
    /* The other fields describe the first occurrence. */
    int64_t ms;
    uint64_t address;
    char *detail;
};

struct error_rows {
    VECTOR(struct error_row);
};

void error_rows_deinit(struct error_rows *rows);

void batch_put_error(struct batch *batch, const struct error_row *row);
void batch_put_check(struct batch *batch, uint32_t process_id, enum heap_error kind, bool is_active);

/* Adds a process's rows, and sets a bit in `watched` for each kind of check. Stack ids are not checked. */
bool error_rows_load(struct error_rows *rows, unsigned *watched, struct recording *recording,
                     const struct process *process, struct error *error);
