/* Commands and their options. Every option is a row of one table in options.c, and belongs to one or more sets. A
 * command names the sets that it accepts. */
#pragma once

#include "analysis/stacks/labels.h"

enum option_set {
    OPTIONS_FILTER = 1 << 0,
    OPTIONS_ORDER = 1 << 1,
    OPTIONS_FORMAT = 1 << 2,
    OPTIONS_LEAKS = 1 << 3,
    OPTIONS_MARK = 1 << 4,
    OPTIONS_HELP = 1 << 5, /* every command takes these */
    OPTIONS_FAIL_ON = 1 << 6,
    OPTIONS_PID = 1 << 7,
    OPTIONS_DOCTOR = 1 << 8,
    OPTIONS_ERRORS = 1 << 9,
    OPTIONS_REPLAY = 1 << 10,
    OPTIONS_OUTPUT = 1 << 11,
    OPTIONS_EXPORT = 1 << 12,
    OPTIONS_VIEW = 1 << 13,
    OPTIONS_TOP = 1 << 14,
    OPTIONS_SNAPSHOT = 1 << 15,
    OPTIONS_DEPTH = 1 << 16,
    OPTIONS_DIFF = 1 << 17,
    OPTIONS_REPORT = OPTIONS_FILTER | OPTIONS_ORDER | OPTIONS_FORMAT,
};

enum output_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV };

/* How `diff` compares snapshots. The first is for when --by names neither. */
enum snapshot_grouping { BY_PATH_AND_TYPE, BY_PATH, BY_TYPE };

/* The --fail-on options that take a limit. */
enum { FAIL_ON_LEAK, FAIL_ON_GROWTH, FAIL_ON_PEAK, FAIL_ON_KINDS };

struct fail_limit {
    bool is_set;
    double limit; /* bytes, or bytes a second */
};

typedef VECTOR(const char *) argument_vector;

/* Texts point into the arguments, and are NULL if not given. */
struct options {
    const struct command *command;
    argument_vector operands;
    bool help;
    bool version;
    bool verbose;

    struct filter filter; /* without its window, since marks need the recording */
    const char *from;
    const char *to;
    argument_vector wrapper_files;

    bool has_grouping;
    enum grouping grouping;
    enum snapshot_grouping snapshot_grouping;
    size_t depth; /* 0 if not given */
    const char *sort;
    const char *socket;
    bool all;
    bool why;
    bool scan;
    bool fail_on_error;
    argument_vector suppression_files;
    bool no_built_in_suppressions;
    struct fail_limit fail_on[FAIL_ON_KINDS];
    argument_vector variants;
    const char *runs;
    const char *timeout;
    const char *interval;
    const char *export_format;
    const char *measure;
    const char *output;
    bool force;
    bool children;
    bool stop;
    const char *port;

    bool has_top;
    size_t top;
    enum output_format format;
};

struct report;

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    size_t min_operands;
    size_t max_operands;
    unsigned option_sets;
    bool reads_snapshots;    /* it has something to say of a recording that has only snapshots */
    const char *purpose;     /* one line */
    const char *description; /* this and the examples are whole lines, each ending with a newline */
    const char *examples;
    /* The report has only its options so far. The caller frees it, and prints its failed checks. */
    bool (*run)(struct report *report, struct error *error);
    /* A command that another program carries out sets only this, `name` and `purpose`. The function gets the whole
     * command line, and returns only after a failure. */
    void (*hand_over)(char **arguments, struct error *error);
};

/* `options` starts with its command set, and zeros. `arguments` follow the command's name, and end with NULL. */
bool options_parse(struct options *options, char **arguments, struct error *error);
void options_deinit(struct options *options);
void options_print_help(unsigned sets);
/* How many rows --top allows, with SIZE_MAX for all of them. */
size_t options_row_limit(const struct options *options, size_t by_default);
/* Finds `text` among `count` names. The error lists the names, and the caller puts the cause in front of that. */
bool options_find_choice(const char *text, const char *const *names, size_t count, unsigned *index,
                         struct error *error);

struct sort_key {
    const char *name;
    int meaning; /* what the command sorts by, usually an enum figure */
};

/* Finds --sort among a command's keys, which end with a NULL name. The first is the default. */
bool options_find_sort(const struct options *options, const struct sort_key *keys, int *meaning, struct error *error);
/* Fails if --by asks for another grouping than the only one that the command has. */
bool options_require_grouping(const struct options *options, enum grouping grouping, struct error *error);
