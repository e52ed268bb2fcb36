#include "base/units.h"
#include "client/commands/commands.h"
#include "process/request.h"

static bool check_name(const char *name, struct error *error)
{
    int64_t ms = 0;

    if (!*name || strlen(name) > WIRE_MAX_MARK)
        return error_set(error, "a mark's name has 1 to %d bytes; choose another", WIRE_MAX_MARK);
    return !duration_parse(name, &ms, error) ||
           error_set(error, "--from and --to could not tell '%s' from a time; begin the name with a letter", name);
}

/* Finds the daemon's socket: from --socket, or in a recorded program from its environment, or else from the file. */
static bool find_socket(struct report *report, const char **socket, struct error *error)
{
    const struct options *options = report->options;
    const char *path = options->operands.count > 1 ? options->operands.items[1] : NULL;
    const char *inherited = getenv(WIRE_ENV_SOCKET);

    if (options->socket && path)
        return error_set(error, "give either FILE or --socket");
    *socket = options->socket ? options->socket : inherited;
    if (options->socket || (!path && inherited && *inherited))
        return true;
    if (!report_open(report, path, error))
        return false;
    recording_disconnect(report->recording);
    *socket = report->recording->socket;
    return (report->recording->being_written && *socket) ||
           error_set(error,
                     "%s is no longer being recorded, so it has no 'now' to name; give --from and --to a time instead",
                     report->recording->path);
}

static bool run(struct report *report, struct error *error)
{
    const char *name = report->options->operands.items[0];
    const char *socket = NULL;
    struct wire_reply reply;

    if (!check_name(name, error) || !find_socket(report, &socket, error) ||
        !request_make(socket, WIRE_REQUEST_MARK, name, &reply, error))
        return false;
    terminal_print_line(stderr, "memtrack: marked '%s' at %s in %s", name, duration_format(reply.ms).text, reply.text);
    return true;
}

const struct command mark_command = {
    .name = "mark",
    .operands = "NAME [FILE]",
    .min_operands = 1,
    .max_operands = 2,
    .option_sets = OPTIONS_MARK,
    .purpose = "name this moment of a live recording, for --from and --to",
    .description = "Names this moment in a recording that is still being written, and returns once\n"
                   "the file has all that came before it. Inside a recorded program, FILE defaults\n"
                   "to that program's own recording.\n",
    .examples = "  memtrack mark warm run.db\n"
                "  memtrack mark done run.db\n"
                "  memtrack leaks run.db --from warm --to done\n",
    .run = run,
};
