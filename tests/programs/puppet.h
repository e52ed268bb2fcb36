/* What the programs share that the class Puppet, in tests/system/attaching.py, gives orders to. */
#pragma once

#include "scenario.h"

enum { PUPPET_STATUS = 7, ORDER_SIZE = 1024 };

struct order {
    char verb[ORDER_SIZE];
    const char *operand;
};

/* Says that the last order is done, and reads the next. Returns false at the end of the input. Allocates nothing. */
static inline bool take_order(struct order *order)
{
    size_t length = 0;
    ssize_t size = 0;

    say("done\n");
    while ((size = read(STDIN_FILENO, &order->verb[length], 1)) == 1 && order->verb[length] != '\n')
        CHECK(++length < ORDER_SIZE);
    CHECK(size >= 0);
    order->verb[length] = '\0';
    char *space = strchr(order->verb, ' ');
    order->operand = space ? space + 1 : "";
    if (space)
        *space = '\0';
    return size == 1;
}
