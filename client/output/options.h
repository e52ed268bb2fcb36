/* The command line. Options are rows of one table in options.c; a command names the sets of them that it takes. */
#pragma once

#include <stdio.h>

#include "analysis/groups.h"

enum option_set {
    OPTIONS_FILTER = 1 << 0,
    OPTIONS_ORDER = 1 << 1,
    OPTIONS_FORMAT = 1 << 2,
    OPTIONS_LEAKS = 1 << 3,
    OPTIONS_MARK = 1 << 4,
    OPTIONS_HELP = 1 << 5, /* every command takes these */
    OPTIONS_GATES = 1 << 6,
    OPTIONS_PID = 1 << 7,
    OPTIONS_DOCTOR = 1 << 8,
    OPTIONS_ERRORS = 1 << 9,
    OPTIONS_REPLAY = 1 << 10,
    OPTIONS_OUTPUT = 1 << 11,
    OPTIONS_EXPORT = 1 << 12,
    OPTIONS_VIEW = 1 << 13,
    OPTIONS_TOP = 1 << 14,
    OPTIONS_REPORT = OPTIONS_FILTER | OPTIONS_ORDER | OPTIONS_FORMAT,
};

enum output_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV };

enum { GATE_LEAK, GATE_GROWTH, GATE_PEAK, GATES };

struct gate {
    bool is_set;
    double limit; /* bytes, or bytes a second */
};

struct command;

/* Texts point into the arguments, and are NULL if not given. */
struct options {
    const struct command *command;
    VECTOR(const char *) operands;
    bool help;
    bool version;
    bool verbose;

    struct filter filter; /* without its window, since marks need the recording */
    const char *from;
    const char *to;
    VECTOR(const char *) wrapper_files;

    bool has_grouping;
    enum grouping grouping;
    const char *sort;
    const char *socket;
    bool all;
    bool why;
    bool scan;
    bool fail_on_error;
    VECTOR(const char *) suppression_files;
    bool no_built_in_suppressions;
    struct gate gates[GATES];
    VECTOR(const char *) variants;
    const char *runs;
    const char *timeout;
    const char *interval;
    const char *export_format;
    const char *measure;
    const char *output;
    bool force;
    const char *port;

    bool has_top;
    size_t top;
    enum output_format format;
};

extern const char *const grouping_names[GROUPING_COUNT];

/* `options` starts as zeros and a command. `arguments` are those after the command's name, and end with NULL. */
bool options_parse(struct options *options, char **arguments, struct error *error);
void options_deinit(struct options *options);
void options_print_help(unsigned sets);

struct sort_key {
    const char *name;
    int meaning;
};

/* Finds --sort among a command's keys, which end with a NULL name. The first is the default. */
bool options_find_sort(const struct options *options, const struct sort_key *keys, int *meaning, struct error *error);
/* For a report whose rows are always of one kind. */
bool options_require_grouping(const struct options *options, enum grouping grouping, struct error *error);
