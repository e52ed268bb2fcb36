#include "store/tables/stored_snapshot.h"

void stored_snapshot_deinit(struct stored_snapshot *snapshot)
{
    VECTOR_EACH (holder, &snapshot->holders) {
        VECTOR_FREE(&holder->contents);
        VECTOR_FREE(&holder->shared_by);
        VECTOR_FREE(&holder->stacks);
    }
    VECTOR_FREE(&snapshot->holders);
    VECTOR_FREE(&snapshot->objects);
    interner_deinit(&snapshot->texts);
    *snapshot = (struct stored_snapshot){0};
}
