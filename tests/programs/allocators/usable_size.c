/* Keeps the only pointers to some blocks past the size that it asked for, in room that malloc says it may use. */
#include <malloc.h>

#include "accounts.h"

enum { ASKED = 17 };

int main(void)
{
    for (int index = 0; index < LEAKS; index++) {
        char *block = KEPT(ASKED, malloc(ASKED));

        HOLD(block + malloc_usable_size(block) - sizeof(void *), 1); /* @held */
    }
    return 0;
}
