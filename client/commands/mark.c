#include "base/units.h"
#include "client/commands/commands.h"
#include "client/output/report.h"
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
static const char *find_socket(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    const char *path = options->operands.count > 1 ? options->operands.items[1] : NULL;
    const char *inherited = getenv(WIRE_ENV_SOCKET);

    if (options->socket && path) {
        error_set(error, "give either FILE or --socket");
        return NULL;
    }
    if (options->socket || (!path && inherited && *inherited))
        return options->socket ? options->socket : inherited;
    if (!report_open(report, path, error))
        return NULL;
    recording_disconnect(report->recording);
    if (report->recording->being_written && report->recording->socket)
        return report->recording->socket;
    error_set(error, "%s is no longer being recorded, so it has no 'now' to name; give --from and --to a time instead",
              report->recording->path);
    return NULL;
}

static enum exit_status run(struct options *options, struct error *error)
{
    CLEANUP(report_deinit) struct report report = {.options = options};
    const char *name = options->operands.items[0];
    const char *socket = check_name(name, error) ? find_socket(&report, error) : NULL;
    struct wire_reply reply;

    if (!socket || !request_make(socket, WIRE_REQUEST_MARK, name, &reply, error))
        return STATUS_FAILED;
    terminal_print_line(stderr, "memtrack: marked '%s' at %s in %s", name, duration_format(reply.ms).text, reply.text);
    return STATUS_DONE;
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
