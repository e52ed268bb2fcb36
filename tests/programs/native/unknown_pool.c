/* unknown_pool FILE. Keeps memory that comes from no allocator, maps the file, and waits. */
#include <fcntl.h>

#include "../scenario.h"

enum { MIB = 1 << 20, ITEMS = 100, IMAGE_SIZE = 160000, TEXT_SIZE = 40000, FILE_SIZE = 32 * MIB };

struct note {
    struct note *older;
    char text[TEXT_SIZE];
};

void *images[ITEMS];
struct note *notes;
void **index_in_malloc;
char *reservation;
char *segment;
const char *weights;

static void *take(char **pool, size_t size)
{
    *pool += size;
    return memset(*pool - size, 1, size);
}

/* The blocks of three holders alternate in one mapping. */
static NOINLINE void fill_pool(void)
{
    char *pool = map_pages(64 * MIB);

    index_in_malloc = calloc(ITEMS, sizeof *index_in_malloc);
    for (size_t index = 0; index < ITEMS; index++) {
        struct note *note = take(&pool, TEXT_SIZE + 16);

        note->older = notes;
        notes = note;
        images[index] = take(&pool, IMAGE_SIZE);
        index_in_malloc[index] = take(&pool, IMAGE_SIZE / 2);
    }
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    fill_pool();

    /* The second part lies far beyond the first, and may be anybody's. */
    reservation = memset(map_pages(256 * MIB), 1, 6 * MIB);
    memset(reservation + 128 * MIB + 1, 1, 10 * MIB);

    segment = mmap(NULL, 5 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(segment != MAP_FAILED);
    memset(segment, 1, 5 * MIB);

    int file = open(arguments[1], O_RDONLY);
    weights = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    CHECK(weights != MAP_FAILED && !memchr(weights, 1, FILE_SIZE));
    wait_for_test();
    return 0;
}
