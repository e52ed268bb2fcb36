#include <fcntl.h>
#include <jemalloc/jemalloc.h>

#include "base/memory.h"
#include "base/terminal.h"
#include "config.h"
#include "daemon/run/run.h"

/* The daemon's tables are large and are read at random, so huge pages save most of its page faults and TLB misses.
 * What a growing table leaves behind goes back to the system soon. */
const char *malloc_conf = "narenas:2,thp:always,dirty_decay_ms:200,muzzy_decay_ms:0";

/* If a standard stream is closed, nothing of ours may take its number; the command still finds it closed. */
static void hold_standard_streams(void)
{
    int descriptor = -1;

    while ((descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && descriptor <= STDERR_FILENO)
        ;
    cleanup_close(&descriptor);
}

int main(int count, char **arguments)
{
    struct options options;
    struct error error;

    hold_standard_streams();
    if (!options_parse(&options, count, arguments, &error)) {
        terminal_print_line(stderr, "memtrackd: %s", error.message);
        return EXIT_OWN_FAILURE;
    }
    if (options.action == ACTION_RUN)
        return run_command(&options);
    if (options.action == ACTION_HELP)
        options_print_help();
    else
        puts("memtrackd " PACKAGE_VERSION);
    return fflush(stdout) == 0 ? 0 : EXIT_OWN_FAILURE;
}
