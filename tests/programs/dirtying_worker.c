/* Forks two workers that allocate nothing. One reads a table of 96 MiB, and the other writes to half of it. Prints
 * their pids, the writer's last. */
#include "pacing.h"

enum { TABLE_SIZE = STEPS * MIB, SLICE = MIB / 2 };

static pid_t start_worker(char *table, bool writes)
{
    pid_t worker = fork();

    if (worker)
        return worker;
    for (size_t step = 0; step < STEPS; step++) {
        if (writes)
            fill(table + step * SLICE, SLICE);
        else
            CHECK(!memchr(table + step * SLICE, 0, SLICE));
        end_step();
    }
    /* The reader outlives the writer, so that all three run at the peak. */
    REPEAT(writes ? 0 : HOLD_STEPS) end_step();
    _exit(0);
}

int main(void)
{
    char *table = fill(malloc(TABLE_SIZE), TABLE_SIZE);
    pid_t reader = start_worker(table, false);
    pid_t writer = start_worker(table, true);

    CHECK(exit_code_of(reader) == 0 && exit_code_of(writer) == 0);
    printf("%d %d\n", reader, writer);
    free(table);
    return 0;
}
