/* Forks while another thread is inside dl_iterate_phdr. Nothing releases that lock in the child, which only allocates.
 */
#include <link.h>
#include <stdatomic.h>

#include "../scenario.h"

enum { CHILD_SIZE = 4321 };

static atomic_bool is_inside;
static atomic_bool has_forked;

static int wait_for_fork(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info;
    (void)size;
    (void)unused;
    is_inside = true;
    while (!has_forked)
        usleep(1000);
    return 1;
}

static void *iterate(void *unused)
{
    dl_iterate_phdr(wait_for_fork, NULL);
    return unused;
}

int main(void)
{
    pthread_t thread = start_thread(iterate, NULL, 0);

    while (!is_inside)
        usleep(1000);
    pid_t child = fork();
    if (child == 0) {
        LEAK(LEAKS, CHILD_SIZE); /* @child */
        _exit(0);
    }
    has_forked = true;
    join_thread(thread);
    return exit_code_of(child);
}
