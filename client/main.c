#include "config.h"

#include <errno.h>

#include "client/commands/commands.h"
#include "inject/hold.h"
#include "viewer/viewer.h"

enum { HELP_NAME_WIDTH = 10 };
enum exit_status { STATUS_DONE = 0, STATUS_CHECK_FAILED = 1, STATUS_FAILED = 2 };

static const struct command *const commands[] = {
    &summary_command,
    &hotspots_command,
    &leaks_command,
    &growth_command,
    &rss_command,
    &diff_command,
    &peak_command,
    &snapshot_command,
    &holders_command,
    &objects_command,
    &modules_command,
    &errors_command,
    &doctor_command,
    &replay_command,
    &sql_command,
    &view_command,
    &top_command,
    &export_command,
    &merge_command,
    &attach_command,
    &detach_command,
    &mark_command,
    NULL,
};

static enum exit_status print_version(void)
{
    printf("memtrack %s\n", PACKAGE_VERSION);
    return STATUS_DONE;
}

static enum exit_status print_overview(void)
{
    puts("Usage: memtrack COMMAND [FILE] [OPTIONS]\n\n"
         "Answers questions about a recording that memtrackd made. FILE defaults to the\n"
         "newest memtrack.*.db in this folder.\n\n"
         "Commands:");
    for (const struct command *const *command = commands; *command; command++)
        printf("  %-*s%s\n", HELP_NAME_WIDTH, (*command)->name, (*command)->purpose);
    puts("\nExamples:\n"
         "  memtrackd run -o run.db -- python3 train.py\n"
         "  memtrack hotspots run.db --by module\n"
         "  memtrack hotspots run.db --module 'libdnnl*' --from 10s\n"
         "  memtrack leaks run.db --json\n"
         "  memtrack snapshot 4242\n\n"
         "'memtrack COMMAND --help' lists a command's options, and --version prints the\n"
         "version. The exit status is 1 when a --fail-on option trips, and 2 for a wrong\n"
         "call or an unreadable file.");
    return STATUS_DONE;
}

static enum exit_status print_help(const struct command *command)
{
    printf("Usage: memtrack %s %s [OPTIONS]\n\n%s\nOptions:\n", command->name, command->operands, command->description);
    options_print_help(command->option_sets);
    printf("\nExamples:\n%s", command->examples);
    return STATUS_DONE;
}

static const struct command *find_command(const char *name, struct error *error)
{
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    if (name[0] == '-')
        error_set(error, "expected a command before the option '%s'; see 'memtrack --help'", name);
    else
        error_set(error, "unknown command '%s'; 'memtrack --help' lists them", name);
    return NULL;
}

static bool check_operands(const struct options *options, struct error *error)
{
    const struct command *command = options->command;

    if (options->operands.count > command->max_operands)
        return error_set(error, "unexpected argument '%s'; write: memtrack %s %s [OPTIONS]",
                         options->operands.items[command->max_operands], command->name, command->operands);
    return options->operands.count >= command->min_operands ||
           error_set(error, "an argument is missing; write: memtrack %s %s", command->name, command->operands);
}

static enum exit_status run_command(struct options *options, struct error *error)
{
    CLEANUP(report_deinit) struct report report = {.options = options};

    if (!check_operands(options, error) || !options->command->run(&report, error))
        return STATUS_FAILED;
    /* The failed checks must come after the report itself. */
    if (options->command->option_sets & (OPTIONS_FAIL_ON | OPTIONS_ERRORS))
        fflush(stdout);
    VECTOR_EACH (text, &report.failed_checks)
        terminal_print_line(stderr, "memtrack: %s", *text);
    return report.failed_checks.count ? STATUS_CHECK_FAILED : STATUS_DONE;
}

static enum exit_status run(char **arguments, struct error *error)
{
    CLEANUP(options_deinit) struct options options = {0};

    if (!arguments[0]) {
        error_set(error, "no command given; start with 'memtrack summary', or see 'memtrack --help'");
        return STATUS_FAILED;
    }
    if (strcmp(arguments[0], "--version") == 0)
        return print_version();
    if (strcmp(arguments[0], "--help") == 0 || strcmp(arguments[0], "-h") == 0 || strcmp(arguments[0], "help") == 0) {
        arguments++;
        if (!*arguments)
            return print_overview();
        options.help = true;
    }
    options.command = find_command(arguments[0], error);
    if (!options.command)
        return STATUS_FAILED;
    if (options.command->hand_over) {
        options.command->hand_over(options.help ? (char *[]){"memtrack", arguments[0], "--help", NULL} : arguments - 1,
                                   error);
        return STATUS_FAILED;
    }
    if (!options_parse(&options, arguments + 1, error))
        return STATUS_FAILED;
    if (options.help || options.version)
        return options.help ? print_help(options.command) : print_version();
    return run_command(&options, error);
}

int main(int count, char **arguments)
{
    struct error error;

    if (count == 2 && strcmp(arguments[0], HOLDER_NAME) == 0)
        return holder_main(arguments[1]);
    enum exit_status status = run(count > 0 ? arguments + 1 : arguments, &error);
    bool flushed = fflush(stdout) == 0;

    if (status != STATUS_FAILED && (!flushed || ferror(stdout))) {
        error_set(&error, "cannot write to standard output: %s; send it somewhere else",
                  flushed ? "some was lost" : strerror(errno));
        status = STATUS_FAILED;
    }
    if (status == STATUS_FAILED)
        terminal_print_line(stderr, "memtrack: %s", error.message);
    return status;
}
