/* live_list BLOCKS: exits with a list of that many small blocks, which all come from one stack. */
#include <stdlib.h>

enum { SIZE = 32 };

void **volatile list;

int main(int count, char **arguments)
{
    for (long left = count == 2 ? strtol(arguments[1], NULL, 0) : 0; left > 0; left--) {
        void **block = calloc(1, SIZE);

        if (!block)
            return 1;
        *block = list;
        list = block;
    }
    return list ? 0 : 2;
}
