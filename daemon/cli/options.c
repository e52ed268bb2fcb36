#include "daemon/cli/options.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "daemon/image/quota.h"
#include "daemon/server/listener.h"
#include "hooks/rules.h"
#include "process/output_path.h"
#include "store/cap/size_cap.h"
#include "wire/records.h"

enum {
    RUN = 1 << ACTION_RUN,
    SERVE = 1 << ACTION_SERVE,
    ATTACH = 1 << ACTION_ATTACH,
    DETACH = 1 << ACTION_DETACH,
    TRACING = RUN | ATTACH,
    ANY = (1 << ACTION_COUNT) - 1,
    HELP_NAME_WIDTH = 21,
};

struct size_range {
    uint64_t least;
    uint64_t most;
    const char *complaint; /* about a size that is outside the range */
};

struct option_spec {
    const char *name;
    const char *letter;     /* or "" */
    const char *value_name; /* NULL if it takes no value */
    unsigned actions;
    const char *help;
    /* Set one of these: a function to call, a Python mode, or the offset of a text, size or flag in the options. */
    bool (*apply)(struct options *options, const char *value, struct error *error);
    enum wire_python python;
    size_t field;
    struct size_range range; /* if the field is a size */
};

static bool apply_transport(struct options *options, const char *name, struct error *error)
{
    if (strcmp(name, "shared") != 0 && strcmp(name, "stream") != 0)
        return error_set(error, "there is no transport '%s'; use 'shared' or 'stream'", name);
    options->transport = strcmp(name, "stream") == 0 ? WIRE_TRANSPORT_STREAM : WIRE_TRANSPORT_SHARED;
    return true;
}

/* The path is made absolute, since the program may change its folder before a child connects. */
static bool apply_socket(struct options *options, const char *path, struct error *error)
{
    AUTO_FREE char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);

    free(options->socket);
    options->socket = folder ? text_format("%s/%s", folder, path) : text_copy(path);
    return listener_check_path(options->socket, error);
}

static bool apply_output(struct options *options, const char *pattern, struct error *error)
{
    options->output = pattern;
    return output_path_check(pattern, error);
}

static bool apply_duration(struct options *options, const char *text, struct error *error)
{
    if (!duration_parse(text, &options->duration_ms, error))
        return error_prefix(error, "--duration: ");
    return options->duration_ms || error_set(error, "--duration: '%s' is no time at all; give at least 1ms", text);
}

static bool apply_size(const struct option_spec *spec, const char *text, uint64_t *size, struct error *error)
{
    if (!size_parse(text, size, error))
        return error_prefix(error, "%s: ", spec->name);
    return (*size >= spec->range.least && *size <= spec->range.most) ||
           error_set(error, "%s: '%s' %s", spec->name, text, spec->range.complaint);
}

static bool apply_python(struct options *options, enum wire_python python, struct error *error)
{
    enum wire_python earlier = options->python;

    if (earlier != WIRE_PYTHON_SAMPLE && (earlier == WIRE_PYTHON_OBJECTS) != (python == WIRE_PYTHON_OBJECTS))
        return error_set(error, earlier == WIRE_PYTHON_OFF || python == WIRE_PYTHON_OFF
                                    ? "--python-objects needs Python to be read; leave out --no-python"
                                    : "--python-objects and --no-python-objects contradict each other; give one");
    if (earlier != WIRE_PYTHON_OFF)
        options->python = python;
    return true;
}

static bool apply_hook(struct options *options, const char *spec, struct error *error)
{
    CLEANUP(hook_rules_deinit) struct hook_rules rules = {0};
    AUTO_FREE char *line = text_copy(spec);

    for (char *end = strpbrk(line, "\r\n"); end; end = strpbrk(end, "\r\n"))
        *end = ';';
    if (!hook_rules_add_specs(&rules, line, error))
        return error_prefix(error, "--hook '%s': ", spec);
    if (!rules.rules.count)
        return error_set(error, "--hook '%s': it names no function", spec);
    text_append(&options->hooks, "\n", "%s", line);
    return strlen(options->hooks) < WIRE_HOOKS_SIZE ||
           error_set(error, "the hooks have more than %d bytes in all; use globs to shorten them", WIRE_HOOKS_SIZE - 1);
}

#define RUN_USAGE "memtrackd run [-o FILE | --socket PATH] [OPTIONS] [--] COMMAND [ARG...]\n"
#define SERVE_USAGE "memtrackd serve [-o FILE] [--socket PATH] [OPTIONS]\n"
#define RUN_EXAMPLES                                                             \
    "Examples:\n"                                                                \
    "  memtrackd run -o run.db -- python3 train.py\n"                            \
    "  memtrack hotspots run.db --by module      which library allocates most\n" \
    "  memtrack leaks run.db                     what is lost or keeps growing\n"

const struct action_spec action_specs[ACTION_COUNT] = {
    [ACTION_NONE] =
        {
            .name = "",
            .program = "memtrackd",
            .opening = "Usage: " RUN_USAGE "       " SERVE_USAGE "\n"
                       "Records every allocation, with its stack, in a SQLite file: 'run' for one command and its\n"
                       "children, and 'serve' for any number of programs. 'memtrack attach PID' records a process\n"
                       "that is already running.\n",
            .closing = RUN_EXAMPLES "\n'memtrackd run --help' and 'memtrackd serve --help' say more.\n",
            .failure = EXIT_OWN_FAILURE,
        },
    [ACTION_RUN] =
        {
            .name = "run",
            .program = "memtrackd",
            .opening =
                "Usage: " RUN_USAGE "\n"
                "Runs COMMAND and records every allocation of it and its children, with stacks, in a SQLite file.\n",
            .closing = RUN_EXAMPLES
            "\n"
            "It exits as COMMAND did (128 + the signal if that was killed), or with 125 if memtrackd itself\n"
            "failed, 126 if COMMAND cannot be run, and 127 if COMMAND was not found.\n",
            .failure = EXIT_OWN_FAILURE,
        },
    [ACTION_SERVE] =
        {
            .name = "serve",
            .program = "memtrackd",
            .opening = "Usage: " SERVE_USAGE "\n"
                       "Records any number of programs in one file, and adds to it if it exists. It stays in the\n"
                       "foreground until SIGTERM or Ctrl-C. The default socket is $XDG_RUNTIME_DIR/memtrack/socket.\n",
            .closing = "Examples:\n"
                       "  memtrackd serve -o all.db --socket ~/memtrack/socket &\n"
                       "  memtrackd run --socket ~/memtrack/socket -- python3 train.py\n"
                       "  memtrack attach 4242 --socket ~/memtrack/socket\n"
                       "  memtrack summary all.db\n",
            .failure = EXIT_OWN_FAILURE,
        },
    [ACTION_ATTACH] =
        {
            .name = "attach",
            .program = "memtrack",
            .opening = "Usage: memtrack attach PID [-o FILE | --socket PATH] [--duration TIME] [OPTIONS]\n\n"
                       "Records a running process, its descendants that run the same program, and the children\n"
                       "that they fork, until the duration ends, the process ends, or Ctrl-C. Then it restores\n"
                       "their code. With --socket and no duration it returns at once, and 'memtrack detach' ends\n"
                       "the recording.\n",
            .closing = "Examples:\n"
                       "  memtrack attach 4242 --duration 60s -o server.db\n"
                       "  memtrack attach $(pgrep -of serve.py)\n",
            .failure = EXIT_WRONG_CALL,
        },
    [ACTION_DETACH] =
        {
            .name = "detach",
            .program = "memtrack",
            .opening = "Usage: memtrack detach PID [OPTIONS]\n\n"
                       "Stops recording a process and restores its code. The process goes on.\n",
            .closing = "Examples:\n"
                       "  memtrack detach 4242 --children\n",
            .failure = EXIT_WRONG_CALL,
        },
};

#define FIELD(name) .field = offsetof(struct options, name)

static const struct option_spec specs[] = {
    {"--output", "-o", "FILE", TRACING | SERVE,
     "where to record (default: memtrack.PROGRAM.PID.db); %h host, %p pid, %r rank", .apply = apply_output},
    {"--force", "", NULL, TRACING | SERVE, "replace FILE if it exists", FIELD(force)},
    {"--max-size", "", "SIZE", TRACING | SERVE, "drop the oldest events to keep FILE within this (default: 2G)",
     FIELD(max_size), .range = {SIZE_CAP_LEAST_BYTES, UINT64_MAX, "is too small for a recording; give at least 1M"}},
    {"--socket", "", "PATH", TRACING, "record through the 'memtrackd serve' that listens there", .apply = apply_socket},
    {"--socket", "", "PATH", SERVE, "where to listen", .apply = apply_socket},
    {"--metrics", "", "ADDRESS", SERVE, "serve Prometheus metrics at HOST:PORT, or a PORT on loopback", FIELD(metrics)},
    {"--allow-users", "", NULL, SERVE, "as root, let every user's programs in", FIELD(allows_users)},
    {"--quota", "", "SIZE", SERVE, "drop a process whose stacks, modules and threads take more (default: 1G)",
     FIELD(quota), .range = {QUOTA_LEAST_BYTES, UINT64_MAX, "is too small for any program; give at least 1M"}},
    {"--duration", "", "TIME", ATTACH, "detach after this long, such as 60s", .apply = apply_duration},
    {"--children", "", NULL, ATTACH | DETACH, "also all its descendants, whatever they run", FIELD(children)},
    {"--no-children", "", NULL, TRACING, "leave out the processes that it starts, or has started", FIELD(no_children)},
    {"--python-objects", "", NULL, TRACING, "record every Python object, not a sample of the small ones (slow)",
     .python = WIRE_PYTHON_OBJECTS},
    {"--no-python-objects", "", NULL, TRACING, "do not sample Python's small objects", .python = WIRE_PYTHON_FRAMES},
    {"--no-python", "", NULL, TRACING, "leave Python's frames out of stacks", .python = WIRE_PYTHON_OFF},
    {"--check", "", NULL, TRACING, "look for heap errors: red zones, a quarantine, stacks on frees", FIELD(check)},
    {"--sample", "", "SIZE", TRACING, "record one allocation for about every SIZE bytes, such as 512K",
     FIELD(sample_bytes),
     .range = {1, WIRE_MAX_SAMPLE_BYTES, "is not from 1 byte to 4G; try 512K, or leave it out to record everything"}},
    {"--no-scan", "", NULL, TRACING, "do not hold each process at its exit to look for lost blocks", FIELD(no_scan)},
    {"--no-snapshots", "", NULL, TRACING | SERVE, "take no snapshot of what holds the memory, unless asked for one",
     FIELD(no_snapshots)},
    {"--hook", "", "SPEC", TRACING, "record a pool: 'HEAP: alloc FUNCTION(size); free FUNCTION(block)'",
     .apply = apply_hook},
    {"--allocator", "", "A", RUN, "serve malloc from jemalloc, mimalloc, tcmalloc or a library's path",
     FIELD(allocator)},
    {"--trust-seccomp", "", NULL, ATTACH, "attach even if its seccomp filter cannot be checked", FIELD(trusts_seccomp)},
    {"--transport", "", "T", TRACING, "'shared' memory (the default), or a 'stream' on the socket",
     .apply = apply_transport},
    {"--self-check", "", NULL, TRACING, "compare every stack with plain libunwind's (slow)", FIELD(self_check)},
    {"--quiet", "-q", NULL, TRACING | SERVE | DETACH, "print only errors and warnings", FIELD(quiet)},
    {"--help", "-h", NULL, ANY, "show this help", FIELD(help)},
    {"--version", "", NULL, ANY, "show the version", FIELD(version)},
};

void options_print_help(enum action action)
{
    printf("%s\nOptions%s:\n", action_specs[action].opening, action ? "" : " of run");
    for (const struct option_spec *spec = specs; spec < specs + ARRAY_LENGTH(specs); spec++) {
        AUTO_FREE char *usage = text_format("%2s%s %s %s", spec->letter, *spec->letter ? "," : " ", spec->name,
                                            spec->value_name ? spec->value_name : "");

        if (spec->actions & (action ? 1U << action : RUN))
            printf("  %-*s %s\n", HELP_NAME_WIDTH, usage, spec->help);
    }
    printf("\n%s", action_specs[action].closing);
}

static bool refer_to_help(const struct options *options, struct error *error)
{
    const struct action_spec *action = &action_specs[options->action];
    struct error cause = *error;

    return error_set(error, "%s; see '%s %s%s--help'", cause.message, action->program, action->name,
                     *action->name ? " " : "");
}

static const struct option_spec *find_spec(const struct options *options, const char *name, struct error *error)
{
    error_set(error, "unknown option '%s'", name);
    for (const struct option_spec *spec = specs; spec < specs + ARRAY_LENGTH(specs); spec++) {
        if (strcmp(spec->name, name) != 0 && strcmp(spec->letter, name) != 0)
            continue;
        if (spec->actions & 1U << options->action)
            return spec;
        if (options->action)
            error_set(error, "%s does not apply to %s", name, action_specs[options->action].name);
        else
            error_set(error, "%s goes after 'run' or 'serve'", name);
    }
    refer_to_help(options, error);
    return NULL;
}

/* Leaves `*next` at the option's last argument. */
static bool parse_option(struct options *options, char ***next, struct error *error)
{
    const char *word = **next;
    bool is_long = word[1] == '-';
    const char *end = is_long ? strchrnul(word, '=') : word + strlen("-o");
    AUTO_FREE char *name = text_format("%.*s", (int)(end - word), word);
    const struct option_spec *spec = find_spec(options, name, error);
    const char *value = NULL;

    if (!spec)
        return false;
    if (*end)
        value = is_long ? end + strlen("=") : end;
    if (value && !spec->value_name)
        return error_set(error, "%s takes no value; write just %s", name, name);
    if (!value && spec->value_name && (*next)[1] && !text_starts_with((*next)[1], "--")) {
        (*next)++;
        value = **next;
    }
    if (spec->value_name && (!value || !*value))
        return error_set(error, "%s needs a value%s; write %s %s", name, value ? " that is not empty" : "", name,
                         spec->value_name);
    if (spec->apply)
        return spec->apply(options, value, error);
    if (spec->python != WIRE_PYTHON_SAMPLE)
        return apply_python(options, spec->python, error);
    void *field = (char *)options + spec->field;
    if (spec->range.most)
        return apply_size(spec, value, field, error);
    if (spec->value_name)
        *(const char **)field = value;
    else
        *(bool *)field = true;
    return true;
}

static bool parse_operand(struct options *options, const char *word, struct error *error)
{
    uint64_t pid = 0;

    if (options->action == ACTION_NONE) {
        for (enum action action = ACTION_RUN; action < ACTION_COUNT; action++)
            if (strcmp(word, action_specs[action].name) == 0)
                options->action = action;
        options->help |= strcmp(word, "help") == 0;
        return options->action || options->help ||
               error_set(error, "unknown command '%s'; try 'memtrackd run -- COMMAND', or see 'memtrackd --help'",
                         word);
    }
    if (options->action == ACTION_SERVE || options->pid) {
        error_set(error, "unexpected argument '%s'", word);
        return refer_to_help(options, error);
    }
    if (!count_parse(word, INT32_MAX, &pid, error) || !pid)
        return error_set(error, "'%s' is not a process id; find it with ps or pgrep", word);
    options->pid = (int32_t)pid;
    return true;
}

static bool check_combination(const struct options *options, struct error *error)
{
    if (options->action == ACTION_NONE)
        return error_set(error, "nothing to do; try 'memtrackd run -- COMMAND', or see 'memtrackd --help'");
    if (options->action == ACTION_RUN && (!options->command || !*options->command))
        return error_set(error, "no command to run; try 'memtrackd run -- COMMAND'");
    if ((options->action == ACTION_ATTACH || options->action == ACTION_DETACH) && !options->pid)
        return error_set(error, "no process is named; write: memtrack %s PID", action_specs[options->action].name);
    if (options->action != ACTION_SERVE && options->socket && (options->output || options->force))
        return error_set(error, "the daemon at --socket has its own file; give either -o or --socket");
    if (options->check && options->sample_bytes)
        return error_set(error, "--check needs every block, so it cannot go with --sample; leave out one of them");
    if (options->action != ACTION_SERVE && options->socket && options->max_size)
        return error_set(error, "the daemon at --socket has its own file; give --max-size to 'memtrackd serve'");
    if (options->action != ACTION_SERVE && options->socket && options->no_snapshots)
        return error_set(error, "the daemon at --socket takes the snapshots; give --no-snapshots to 'memtrackd serve'");
    if (options->allows_users && geteuid() != 0)
        return error_set(error, "--allow-users needs root, which can open each user's files as that user; use sudo");
    return !options->allows_users || options->socket ||
           error_set(error, "other users cannot reach the default socket; add --socket, such as /run/memtrack/socket");
}

bool options_parse(struct options *options, char **arguments, struct error *error)
{
    *options = (struct options){0};
    for (char **next = arguments; *next; next++) {
        bool ends_options = strcmp(*next, "--") == 0;
        bool is_option = (*next)[0] == '-' && (*next)[1] && !ends_options;

        if (options->action == ACTION_RUN && !is_option) {
            options->command = ends_options ? next + 1 : next;
            break;
        }
        if (!ends_options && !(is_option ? parse_option(options, &next, error) : parse_operand(options, *next, error)))
            return false;
    }
    return options->help || options->version || check_combination(options, error);
}
