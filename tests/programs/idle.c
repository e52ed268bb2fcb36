/* A puppet that does nothing. The tests build it for other C libraries and word sizes. */
#include "puppet.h"

int main(void)
{
    struct order order;

    while (take_order(&order))
        ;
    return PUPPET_STATUS;
}
