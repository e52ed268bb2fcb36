/* odd_roots PLACE: keeps its only pointer to one block in that place, and loses another block. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/shm.h>
#include <time.h>

#include "traces.h"

enum { HELD_SIZE = 7777, LOST_SIZE = 5555, FILLER_SIZE = 100000, FILLERS = 4, NO_NAMESPACE = 77 };
enum { PAGE = 1 << 12, LARGE_MAPPING = 1 << 28, STACK_SIZE = 1 << 18 };

static void *volatile fillers[FILLERS];

static void **take_from_break(size_t size)
{
    void **memory = sbrk((intptr_t)size);

    CHECK(memory != (void *)-1);
    return memory;
}

static void in_break_at_top(void *block)
{
    *take_from_break(PAGE) = block;
}

static void in_few_bytes_of_break(void *block)
{
    *take_from_break(sizeof block) = block;
}

/* malloc goes on above the program's part. */
static void in_break_between(void *block)
{
    take_from_break(PAGE)[PAGE / sizeof block - 1] = block;
    for (size_t index = 0; index < FILLERS; index++)
        fillers[index] = calloc(1, FILLER_SIZE);
}

static void in_break_below_free_space(void *block)
{
    in_break_between(block);
    for (size_t index = 0; index < FILLERS; index++) {
        free(fillers[index]);
        fillers[index] = NULL;
    }
}

static void **early_break;

static void in_break_at_bottom(void *block)
{
    *early_break = block;
}

/* The first segment of an IPC namespace has the id 0. */
static void in_first_segment(void *block)
{
    if (unshare(CLONE_NEWIPC) != 0 && unshare(CLONE_NEWUSER | CLONE_NEWIPC) != 0)
        _exit(NO_NAMESPACE);
    CHECK(shmget(IPC_PRIVATE, PAGE, IPC_CREAT | S_IRUSR | S_IWUSR) == 0);
    void **segment = shmat(0, NULL, 0);
    CHECK(segment != (void *)-1 && shmctl(0, IPC_RMID, NULL) == 0);
    *segment = block;
}

static void **map_file(size_t size, int sharing)
{
    int file = open("mapped", O_RDWR | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);

    CHECK(file >= 0 && ftruncate(file, (off_t)size) == 0);
    void **memory = mmap(NULL, size, PROT_READ | PROT_WRITE, sharing, file, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void in_shared_file(void *block)
{
    *map_file(PAGE, MAP_SHARED) = block;
}

static void in_large_shared_file(void *block)
{
    map_file(LARGE_MAPPING, MAP_SHARED)[LARGE_MAPPING / 2 / sizeof block] = block;
}

static void store_and_protect(void **page, void *block, int protection)
{
    *page = block;
    CHECK(mprotect(page, PAGE, protection) == 0);
}

static void in_sealed_copy_of_file(void *block)
{
    store_and_protect(map_file(PAGE, MAP_PRIVATE), block, PROT_READ);
}

static void in_protected_page(void *block)
{
    store_and_protect((void **)map_pages(PAGE), block, PROT_NONE);
}

static void in_generated_code(void *block)
{
    store_and_protect((void **)map_pages(PAGE), block, PROT_READ | PROT_EXEC);
}

static void in_epoll(void *block)
{
    int ends[2];

    CHECK(pipe(ends) == 0);
    CHECK(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, ends[0], &(struct epoll_event){EPOLLIN, {.ptr = block}}) == 0);
}

static void in_timer(void *block)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM, .sigev_value.sival_ptr = block};
    timer_t timer;

    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
}

static void in_thread_key(void *block)
{
    pthread_key_t key;

    CHECK(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, block) == 0);
}

static void *do_nothing(void *argument)
{
    return argument;
}

/* The memory is the program's again once the thread is joined. */
static void in_former_stack(void *block)
{
    void **stack = (void **)map_pages(STACK_SIZE);
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstack(&attributes, stack, STACK_SIZE) == 0);
    CHECK(pthread_create(&thread, &attributes, do_nothing, NULL) == 0);
    join_thread(thread);
    *stack = block;
}

static const struct {
    const char *name;
    void (*store)(void *block);
} places[] = {
    {"break-top", in_break_at_top},
    {"break-few-bytes", in_few_bytes_of_break},
    {"break-between", in_break_between},
    {"break-below-free", in_break_below_free_space},
    {"break-bottom", in_break_at_bottom},
    {"first-segment", in_first_segment},
    {"shared-file", in_shared_file},
    {"large-shared-file", in_large_shared_file},
    {"sealed-file", in_sealed_copy_of_file},
    {"protected", in_protected_page},
    {"code", in_generated_code},
    {"epoll", in_epoll},
    {"timer", in_timer},
    {"thread-key", in_thread_key},
    {"former-stack", in_former_stack},
};

/* Its address stays in the allocator's free space, right beside the program's part of the heap. */
static NOINLINE void lose(void)
{
    enum { SLOT = 8 };
    void *lost = calloc(1, LOST_SIZE); /* @lost */
    void **freed = malloc(LOST_SIZE);

    freed[SLOT] = lost;
    free(keep(freed));
}

static NOINLINE void hold(const char *place)
{
    void *held = calloc(1, HELD_SIZE); /* @held */

    lose();
    for (size_t index = 0; index < LENGTH(places); index++)
        if (is(place, places[index].name))
            places[index].store(held);
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    if (is(arguments[1], "break-bottom"))
        early_break = take_from_break(PAGE);
    hold(arguments[1]);
    scrub_stack();
    return 0;
}
