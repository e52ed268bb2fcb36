/* The commands of memtrack, apart from the viewer's. Each has a file here, and an entry in the table in main.c. */
#pragma once

#include "client/output/report.h"

extern const struct command summary_command;
extern const struct command hotspots_command;
extern const struct command leaks_command;
extern const struct command peak_command;
extern const struct command modules_command;
extern const struct command errors_command;
extern const struct command doctor_command;
extern const struct command replay_command;
extern const struct command sql_command;
extern const struct command export_command;
extern const struct command attach_command;
extern const struct command detach_command;
extern const struct command mark_command;
extern const struct command merge_command;
extern const struct command growth_command;
extern const struct command diff_command;
extern const struct command rss_command;
extern const struct command snapshot_command;
extern const struct command holders_command;
extern const struct command objects_command;
