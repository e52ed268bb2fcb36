#include <fcntl.h>
#include <jemalloc/jemalloc.h>
#include <string.h>

#include "base/memory.h"
#include "base/say.h"
#include "config.h"
#include "daemon/cli/descriptors.h"
#include "daemon/cli/handlers.h"
#include "inject/hold.h"

/* The daemon's tables are large and are read at random, so huge pages save most of its page faults and TLB misses.
 * What a growing table leaves behind goes back to the system soon. */
const char *malloc_conf = "narenas:2,thp:always,dirty_decay_ms:2000,muzzy_decay_ms:0";

static int (*const handlers[ACTION_COUNT])(const struct options *options) = {
    [ACTION_RUN] = run_command,
    [ACTION_SERVE] = serve_programs,
    [ACTION_ATTACH] = attach_to_process,
    [ACTION_DETACH] = detach_from_process,
};

/* Opens /dev/null in place of each closed standard stream, so that no file of the daemon's gets that number. These
 * close on exec, so the command still finds the stream closed. */
static void hold_standard_streams(void)
{
    int descriptor = -1;

    do
        descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    cleanup_close(&descriptor);
}

int main(int count, char **arguments)
{
    static struct options options;
    struct error error;

    if (count == 2 && strcmp(arguments[0], HOLDER_NAME) == 0)
        return holder_main(arguments[1]);
    descriptors_note_libraries();
    hold_standard_streams();
    bool parsed = options_parse(&options, count ? arguments + 1 : arguments, &error);
    const struct action_spec *action = &action_specs[options.action];
    speaker = action->program;
    if (!parsed) {
        say("%s", error.message);
        return action->failure;
    }
    if (!options.help && !options.version)
        return handlers[options.action](&options);
    if (options.help)
        options_print_help(options.action);
    else
        printf("%s " PACKAGE_VERSION "\n", speaker);
    return fflush(stdout) == 0 ? 0 : action->failure;
}
