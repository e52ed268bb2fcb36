/* A command of memtrack. Each has a file of its own, and a line in the table in main.c. */
#pragma once

#include "client/output/options.h"

enum exit_status { STATUS_DONE = 0, STATUS_GATE_TRIPPED = 1, STATUS_FAILED = 2 };

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    size_t min_operands;
    size_t max_operands;
    unsigned option_sets;
    const char *purpose;     /* one line */
    const char *description; /* whole lines, like the next */
    const char *examples;
    /* Fills `error` when it returns STATUS_FAILED. */
    enum exit_status (*run)(struct options *options, struct error *error);
    /* For a command that another program carries out, in place of all but its name and purpose. It gets the whole
     * command line, and returns only after a failure. */
    void (*hand_over)(char **arguments, struct error *error);
    const struct ranking *ranking; /* for ranking_run */
};

extern const struct command summary_command;
extern const struct command hotspots_command;
extern const struct command leaks_command;
extern const struct command peak_command;
extern const struct command modules_command;
extern const struct command errors_command;
extern const struct command doctor_command;
extern const struct command replay_command;
extern const struct command sql_command;
extern const struct command top_command;
extern const struct command view_command;
extern const struct command export_command;
extern const struct command attach_command;
extern const struct command detach_command;
extern const struct command mark_command;
extern const struct command merge_command;
extern const struct command growth_command;
extern const struct command diff_command;
extern const struct command rss_command;
