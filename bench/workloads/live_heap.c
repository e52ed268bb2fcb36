/* live_heap BLOCKS SIZE: exits with a binary tree of that many blocks, all written to and all reachable. */
#include <stdlib.h>
#include <string.h>

struct node {
    struct node *children[2];
};

struct node *volatile tree;

static struct node *grow(size_t blocks, size_t size)
{
    struct node *node = blocks ? malloc(size) : NULL;

    if (node) {
        memset(node, 1, size);
        node->children[0] = grow(blocks / 2, size);
        node->children[1] = grow((blocks - 1) / 2, size);
    }
    return node;
}

int main(int count, char **arguments)
{
    if (count != 3 || strtoul(arguments[2], NULL, 0) < sizeof *tree)
        return 2;
    tree = grow(strtoul(arguments[1], NULL, 0), strtoul(arguments[2], NULL, 0));
    return !tree;
}
