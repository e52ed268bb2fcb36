#include "client/output/options.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

enum { HELP_NAME_WIDTH = 17 };

struct option_spec {
    const char *name;
    const char *value_name; /* NULL if it takes no value; in brackets if it may have one, after = */
    enum option_set set;
    const char *help;
    /* An option either calls `apply`, or sets the member of struct options at the offset `field`. */
    bool (*apply)(struct options *options, const char *value, struct error *error);
    size_t field;
    enum { OPTION_FLAG, OPTION_TEXT, OPTION_LIST, OPTION_SIZE_LIMIT } type;
};

static bool apply_pid(struct options *options, const char *value, struct error *error)
{
    uint64_t pid = 0;

    if (!count_parse(value, INT32_MAX, &pid, error) || !pid)
        return error_set(error, "'%s' is not a process id; 'memtrack summary' lists them", value);
    options->filter.pid = (int32_t)pid;
    return true;
}

static bool apply_rank(struct options *options, const char *value, struct error *error)
{
    uint64_t rank = 0;

    if (!count_parse(value, INT32_MAX, &rank, error))
        return error_set(error, "'%s' is not a rank; 'memtrack summary' lists them", value);
    options->filter.has_rank = true;
    options->filter.rank = (int32_t)rank;
    return true;
}

bool options_find_choice(const char *text, const char *const *names, size_t count, unsigned *index, struct error *error)
{
    AUTO_FREE char *choices = NULL;

    for (*index = 0; *index < count; ++*index) {
        if (strcmp(text, names[*index]) == 0)
            return true;
        text_append(&choices, ", ", "%s", names[*index]);
    }
    return error_set(error, "use one of %s", choices);
}

static bool apply_grouping(struct options *options, const char *value, struct error *error)
{
    options->has_grouping = true;
    return options_find_choice(value, grouping_names, GROUPING_COUNT, &options->grouping, error) ||
           error_prefix(error, "'%s' is not a grouping; ", value);
}

static bool apply_diff_grouping(struct options *options, const char *value, struct error *error)
{
    struct error cause;

    options->has_grouping = false;
    options->snapshot_grouping = BY_PATH_AND_TYPE;
    if (strcmp(value, "path") == 0)
        options->snapshot_grouping = BY_PATH;
    else if (strcmp(value, "type") == 0)
        options->snapshot_grouping = BY_TYPE;
    else if (!apply_grouping(options, value, &cause))
        return error_set(error, "%s, or for snapshots path or type", cause.message);
    return true;
}

static bool apply_depth(struct options *options, const char *value, struct error *error)
{
    uint64_t depth = 0;

    if (!count_parse(value, SIZE_MAX, &depth, error))
        return error_set(error, "'%s' is not a number of levels; give a whole number, or 0 for all", value);
    options->depth = depth ? depth : SIZE_MAX;
    return true;
}

static bool apply_top(struct options *options, const char *value, struct error *error)
{
    uint64_t top = 0;

    if (!count_parse(value, SIZE_MAX, &top, error))
        return error_set(error, "'%s' is not a number of rows; give a whole number, or 0 for all", value);
    options->has_top = true;
    options->top = top;
    return true;
}

static bool apply_all(struct options *options, const char *value UNUSED, struct error *error)
{
    options->all = true;
    return options->has_top || apply_top(options, "0", error);
}

static bool set_size_limit(struct fail_limit *limit, const char *value, struct error *error)
{
    uint64_t bytes = 0;
    bool is_size = !value || size_parse(value, &bytes, error);

    *limit = (struct fail_limit){true, (double)bytes};
    return is_size;
}

static bool apply_growth_limit(struct options *options, const char *value, struct error *error)
{
    options->fail_on[FAIL_ON_GROWTH].is_set = true;
    return rate_parse(value, &options->fail_on[FAIL_ON_GROWTH].limit, error);
}

static bool set_format(struct options *options, enum output_format format, struct error *error)
{
    if (options->format != FORMAT_TEXT && options->format != format)
        return error_set(error, "only one format can be printed; choose --json or --csv");
    options->format = format;
    return true;
}

static bool apply_json(struct options *options, const char *value UNUSED, struct error *error)
{
    return set_format(options, FORMAT_JSON, error);
}

static bool apply_csv(struct options *options, const char *value UNUSED, struct error *error)
{
    return set_format(options, FORMAT_CSV, error);
}

#define SETS(kind, name) .type = OPTION_##kind, .field = offsetof(struct options, name)

static const struct option_spec specs[] = {
    {"--pid", "N", OPTIONS_FILTER | OPTIONS_PID | OPTIONS_TOP, "only this process", .apply = apply_pid},
    {"--rank", "N", OPTIONS_FILTER | OPTIONS_PID | OPTIONS_TOP, "only this rank of a parallel job",
     .apply = apply_rank},
    {"--host", "GLOB", OPTIONS_FILTER | OPTIONS_PID | OPTIONS_TOP, "only processes on these machines",
     SETS(TEXT, filter.host)},
    {"--heap", "NAME", OPTIONS_FILTER | OPTIONS_TOP, "only this heap, such as malloc or mmap", SETS(TEXT, filter.heap)},
    {"--module", "GLOB", OPTIONS_FILTER | OPTIONS_TOP, "only what this module owns", SETS(TEXT, filter.module)},
    {"--under", "GLOB", OPTIONS_FILTER | OPTIONS_TOP, "only with this module, function or Python file on the stack",
     SETS(TEXT, filter.under)},
    {"--from", "T", OPTIONS_FILTER, "only from this mark, or this time since the start (90s)", SETS(TEXT, from)},
    {"--to", "T", OPTIONS_FILTER, "only before this mark or time", SETS(TEXT, to)},
    {"--wrappers", "FILE", OPTIONS_FILTER | OPTIONS_TOP, "more frames that are never blamed: 'function my_alloc'",
     SETS(LIST, wrapper_files)},
    {"--by", "GROUPING", OPTIONS_ORDER, "site, module, component, function, stack, python, thread, heap or process",
     .apply = apply_grouping},
    {"--by", "GROUPING", OPTIONS_TOP, "module, site, python, component, thread or process", .apply = apply_grouping},
    {"--by", "GROUPING", OPTIONS_DIFF,
     "site, module, component, function, stack, python, thread, heap, process, path or type",
     .apply = apply_diff_grouping},
    {"--depth", "N", OPTIONS_DEPTH, "open the holders down to level N; 0 opens all", .apply = apply_depth},
    {"--sort", "KEY", OPTIONS_ORDER | OPTIONS_TOP | OPTIONS_DIFF, "order the rows by one of the keys above",
     SETS(TEXT, sort)},
    {"--all", NULL, OPTIONS_LEAKS, "put every live block in some row", .apply = apply_all},
    {"--why", NULL, OPTIONS_LEAKS, "show what keeps each row's blocks alive", SETS(FLAG, why)},
    {"--scan", NULL, OPTIONS_LEAKS, "first stop and scan the processes that are still running", SETS(FLAG, scan)},
    {"--suppressions", "FILE", OPTIONS_FAIL_ON | OPTIONS_VIEW | OPTIONS_EXPORT,
     "accept the leaks that it lists: 'leak:my_function'", SETS(LIST, suppression_files)},
    {"--no-built-in-suppressions", NULL, OPTIONS_FAIL_ON | OPTIONS_VIEW | OPTIONS_EXPORT,
     "accept none of the loader, libc and CPython", SETS(FLAG, no_built_in_suppressions)},
    {"--fail-on-leak", "[=SIZE]", OPTIONS_FAIL_ON, "exit with 1 if any block, or more than SIZE, is lost",
     SETS(SIZE_LIMIT, fail_on[FAIL_ON_LEAK])},
    {"--fail-on-growth", "RATE", OPTIONS_FAIL_ON, "exit with 1 if a process grows faster, such as 1M/min",
     .apply = apply_growth_limit},
    {"--fail-on-peak", "SIZE", OPTIONS_FAIL_ON, "exit with 1 if a process's memory peaked higher",
     SETS(SIZE_LIMIT, fail_on[FAIL_ON_PEAK])},
    {"--fail-on-error", NULL, OPTIONS_ERRORS, "exit with 1 if there is any error", SETS(FLAG, fail_on_error)},
    {"--variant", "TEXT", OPTIONS_REPLAY, "compare glibc with this: 'jemalloc MALLOC_CONF=narenas:1'",
     SETS(LIST, variants)},
    {"--runs", "N", OPTIONS_REPLAY, "take the median of N runs of each (default: 3)", SETS(TEXT, runs)},
    {"--timeout", "T", OPTIONS_REPLAY, "give up on a run that stalls this long (default: 30s)", SETS(TEXT, timeout)},
    {"--top", "N", OPTIONS_FORMAT, "show N rows; 0 shows all", .apply = apply_top},
    {"--json", NULL, OPTIONS_FORMAT, "print one JSON object", .apply = apply_json},
    {"--csv", NULL, OPTIONS_FORMAT, "print CSV, with any warnings on standard error", .apply = apply_csv},
    {"--verbose", NULL, OPTIONS_DOCTOR, "also describe what is healthy, and shorten no list", SETS(FLAG, verbose)},
    {"--socket", "PATH", OPTIONS_MARK, "ask the daemon that listens there", SETS(TEXT, socket)},
    {"--interval", "T", OPTIONS_TOP, "read the file again this often (default: 1s)", SETS(TEXT, interval)},
    {"--format", "FORMAT", OPTIONS_EXPORT, "one of the formats above", SETS(TEXT, export_format)},
    {"--measure", "WHAT", OPTIONS_EXPORT, "peak (the default), live, leaked, allocated or calls", SETS(TEXT, measure)},
    {"--top", "N", OPTIONS_EXPORT, "keep the callers of N stacks; 0 keeps all", .apply = apply_top},
    {"--output", "OUT", OPTIONS_OUTPUT, "the file to write; -o is the same", SETS(TEXT, output)},
    {"--force", NULL, OPTIONS_OUTPUT, "replace OUT if it exists", SETS(FLAG, force)},
    {"--children", NULL, OPTIONS_SNAPSHOT, "also read all its descendants", SETS(FLAG, children)},
    {"--stop", NULL, OPTIONS_SNAPSHOT, "hold the process still for the whole read", SETS(FLAG, stop)},
    {"--port", "N", OPTIONS_VIEW, "listen on this port of 127.0.0.1 (default: any free one)", SETS(TEXT, port)},
    {"--help", NULL, OPTIONS_HELP, "print this help", SETS(FLAG, help)},
    {"--version", NULL, OPTIONS_HELP, "print the version", SETS(FLAG, version)},
};

static const struct option_spec *find_spec(const struct command *command, const char *name, struct error *error)
{
    bool is_known = false;

    for (const struct option_spec *spec = specs; spec < specs + ARRAY_LENGTH(specs); spec++) {
        if (strcmp(spec->name, name) != 0)
            continue;
        if (spec->set & (command->option_sets | OPTIONS_HELP))
            return spec;
        is_known = true;
    }
    if (is_known)
        error_set(error, "%s does not apply to %s; see 'memtrack %s --help'", name, command->name, command->name);
    else
        error_set(error, "unknown option '%s'; see 'memtrack %s --help'", name, command->name);
    return NULL;
}

static const char *expand_short_option(const char *argument)
{
    if (strcmp(argument, "-h") == 0)
        return "--help";
    return strcmp(argument, "-o") == 0 ? "--output" : argument;
}

/* Leaves `*next` at the option's last argument. */
static bool parse_option(struct options *options, char ***next, struct error *error)
{
    const char *argument = expand_short_option(**next);
    const char *equals = strchrnul(argument, '=');
    AUTO_FREE char *name = text_format("%.*s", (int)(equals - argument), argument);
    const struct option_spec *spec = find_spec(options->command, name, error);
    const char *value = *equals ? equals + 1 : NULL;

    if (!spec)
        return false;
    if (value && !spec->value_name)
        return error_set(error, "%s takes no value; write just %s", name, name);
    bool needs_value = spec->value_name && (spec->value_name[0] != '[' || value);
    if (!value && needs_value && (*next)[1] && !text_starts_with((*next)[1], "--")) {
        ++*next;
        value = **next;
    }
    if (needs_value && (!value || !*value))
        return error_set(error, "%s needs a value; write %s %s", name, name, spec->value_name);
    if (spec->apply)
        return spec->apply(options, value, error) || error_prefix(error, "%s: ", name);
    void *field = (char *)options + spec->field;
    if (spec->type == OPTION_SIZE_LIMIT)
        return set_size_limit(field, value, error) || error_prefix(error, "%s: ", name);
    if (spec->type == OPTION_LIST)
        *VECTOR_ADD((argument_vector *)field) = value;
    else if (spec->type == OPTION_TEXT)
        *(const char **)field = value;
    else
        *(bool *)field = true;
    return true;
}

/* SQL may open with a "--" comment. Unlike an option, that has a space or a newline before any "=". */
static bool is_option(const char *argument)
{
    return argument[0] == '-' && argument[1] && strcspn(argument, " \n") >= strcspn(argument, "=");
}

bool options_parse(struct options *options, char **arguments, struct error *error)
{
    bool only_operands = false;

    for (char **next = arguments; *next; next++) {
        if (only_operands || !is_option(*next))
            *VECTOR_ADD(&options->operands) = *next;
        else if (strcmp(*next, "--") == 0)
            only_operands = true;
        else if (!parse_option(options, &next, error))
            return false;
    }
    return true;
}

void options_deinit(struct options *options)
{
    VECTOR_FREE(&options->operands);
    VECTOR_FREE(&options->wrapper_files);
    VECTOR_FREE(&options->suppression_files);
    VECTOR_FREE(&options->variants);
}

void options_print_help(unsigned sets)
{
    for (const struct option_spec *spec = specs; spec < specs + ARRAY_LENGTH(specs); spec++) {
        const char *value = spec->value_name ? spec->value_name : "";
        AUTO_FREE char *usage = text_format("%s%s%s", spec->name, *value && *value != '[' ? " " : "", value);
        bool fits = strlen(usage) < HELP_NAME_WIDTH;

        if (!(spec->set & (sets | OPTIONS_HELP)))
            continue;
        if (!fits)
            printf("  %s\n", usage);
        printf("  %-*s%s\n", HELP_NAME_WIDTH, fits ? usage : "", spec->help);
    }
}

size_t options_row_limit(const struct options *options, size_t by_default)
{
    if (!options->has_top)
        return by_default;
    return options->top ? options->top : SIZE_MAX;
}

bool options_find_sort(const struct options *options, const struct sort_key *keys, int *meaning, struct error *error)
{
    AUTO_FREE char *choices = NULL;

    for (const struct sort_key *key = keys; key->name; key++) {
        if (!options->sort || strcmp(options->sort, key->name) == 0) {
            *meaning = key->meaning;
            return true;
        }
        text_append(&choices, ", ", "%s", key->name);
    }
    return error_set(error, "--sort: %s has no key '%s'; use one of %s", options->command->name, options->sort,
                     choices);
}

bool options_require_grouping(const struct options *options, enum grouping grouping, struct error *error)
{
    return !options->has_grouping || options->grouping == grouping ||
           error_set(error, "--by: %s is always by %s; use 'memtrack hotspots --by %s'", options->command->name,
                     grouping_names[grouping], grouping_names[options->grouping]);
}
