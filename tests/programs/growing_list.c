/* Adds to a list that a global keeps, until its input ends. It also has a large table that never changes. */
#include <poll.h>

#include "scenario.h"

enum { PAYLOAD_SIZE = 4000, PAUSE_MS = 2, TABLE_SIZE = 1 << 20 };

struct plan {
    struct plan *next;
    char payload[PAYLOAD_SIZE];
};

static struct plan *volatile plans;
static void *volatile table;

int main(void)
{
    table = calloc(1, TABLE_SIZE);
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, PAUSE_MS) <= 0) {
        struct plan *plan = calloc(1, sizeof *plan); /* @plan */

        plan->next = plans;
        plans = plan;
    }
    return 0;
}
