/* The main thread loses a block, leaves its address in a dead frame, and ends before another thread does. A second
 * block is held only by the environment, which lies on the main thread's stack above its frames. */
#include "traces.h"

enum { LOST_SIZE = 5555, HELD_SIZE = 7777 };

static pthread_t main_thread;

static bool has_main_thread_ended(void)
{
    FILE *file = fopen("/proc/self/stat", "r");
    char line[BUFSIZ];

    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    return strstr(line, ") Z ");
}

static void *outlive(void *unused)
{
    join_thread(main_thread);
    while (!has_main_thread_ended())
        sched_yield();
    return unused;
}

int main(void)
{
    CHECK(environ[0]);
    main_thread = pthread_self();
    start_thread(outlive, NULL, 0);
    environ[0] = calloc(1, HELD_SIZE);         /* @held */
    leave_in_dead_frame(calloc(1, LOST_SIZE)); /* @lost */
    pthread_exit(NULL);
}
