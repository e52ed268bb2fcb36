/* Leaves blocks of every kind. Arguments: "main", "ended" or "running", which is the thread that allocates them, and
 * optionally "wait", to wait for the test before it exits. */
#include <semaphore.h>

#include "scenario.h"

enum { NODES = 10, HUGE_SIZE = 64 << 20, SCRUBBED = 1 << 15 };

struct node {
    node *next;
    char text[40];
};

struct with_destructor {
    ~with_destructor()
    {
        keep(&value);
    }

  private:
    long value;
};

void *volatile huge_buffer;
node *volatile registry;
char *volatile interior;
with_destructor *volatile array;
static __thread void *volatile thread_buffer;
static sem_t is_ready;

static node *add_node(void *block, node *next)
{
    node *made = (node *)keep(block);

    made->next = next;
    return (node *)keep(made);
}

/* The first block of a size begins a page of jemalloc's, and a stale address of a mapping would seem to hold it. */
static NOINLINE void take_first_blocks()
{
    static const size_t sizes[] = {24, sizeof(node), 130};
    static void *volatile first_blocks[LENGTH(sizes)];

    for (size_t index = 0; index < LENGTH(sizes); index++)
        first_blocks[index] = calloc(1, sizes[index]);
    keep(first_blocks[0]);
}

static NOINLINE void lose()
{
    node *list = NULL;

    LEAK(LEAKS, 24);                                                  /* @small */
    REPEAT(NODES - 1) list = add_node(calloc(1, sizeof(node)), list); /* @tail */
    add_node(calloc(1, sizeof(node)), list);                          /* @head */
    node *first = list = NULL;
    REPEAT(NODES)
    {
        list = add_node(calloc(1, sizeof(node)), list); /* @cycle */
        first = first ? first : list;
    }
    first->next = list;
    keep(first);
}

static NOINLINE void hold()
{
    huge_buffer = malloc(HUGE_SIZE);                                      /* @huge */
    node *entry = (node *)calloc(1, 5000);                                /* @entry */
    registry = add_node(calloc(1, sizeof(node)), entry);                  /* @registry */
    interior = (char *)add_node(calloc(1, 100), NULL) + 20;               /* @interior */
    ((node *)(interior - 20))->next = (node *)calloc(1, 110);             /* @behind-interior */
    array = new with_destructor[NODES];                                   /* @array */
    *(void *volatile *)(map_pages(1 << 16) + (1 << 15)) = calloc(1, 120); /* @mapped */

    node *freed = (node *)calloc(4, sizeof(node));
    freed[2].next = (node *)calloc(1, 130); /* @in-freed */
    free(keep(freed));
}

static NOINLINE void hold_in_tls()
{
    thread_buffer = calloc(1, 140); /* @tls */
}

/* Dead frames and scratch registers still hold addresses. */
static NOINLINE void scrub()
{
    char dead_frames[SCRUBBED];

    memset(dead_frames, 0, sizeof dead_frames);
    keep(dead_frames);
#ifdef __x86_64__
    __asm__ volatile(".irp r,rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\nxor %%\\r, %%\\r\n.endr\n"
                     ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\npxor %%xmm\\n, %%xmm\\n\n.endr"
                     :
                     :
                     : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11");
#endif
}

static void *allocate(void *)
{
    take_first_blocks();
    lose();
    hold();
    hold_in_tls();
    scrub();
    return NULL;
}

static NOINLINE uintptr_t allocate_in_disguise()
{
    return ~(uintptr_t)calloc(1, 150); /* @register */
}

static void *allocate_and_stay(void *)
{
    allocate(NULL);
    uintptr_t block = allocate_in_disguise();
    scrub();
    block = ~opaque(block);
    block = opaque(block);
    sem_post(&is_ready);
    for (;;) {
        pause();
        block = opaque(block);
    }
}

int main(int count, char **arguments)
{
    sem_init(&is_ready, 0, 0);
    if (is(arguments[1], "main")) {
        allocate(NULL);
    } else if (is(arguments[1], "ended")) {
        join_thread(start_thread(allocate, NULL, 0));
    } else {
        start_thread(allocate_and_stay, NULL, 0);
        sem_wait(&is_ready);
    }
    if (count > 2)
        wait_for_test();
    return 0;
}
