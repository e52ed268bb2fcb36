/* Prints snapshots, for the commands `snapshot`, `holders`, `objects` and `diff`. */
#pragma once

#include "analysis/holders/holder_list.h"
#include "client/output/records.h"

/* Start with the report, whose analysis is ready, and zeros. Then load the set, and call snapshot_report_list. */
struct snapshot_report {
    struct report *report;
    struct snapshot_set set;
    struct holder_list holders;
    struct type_list objects;
    bool is_unsaved; /* the recording is in no file, so no command can be suggested */
};

/* Loads the set that the options ask for, and lists it. */
bool snapshot_report_load(struct snapshot_report *snapshots, struct error *error);
void snapshot_report_list(struct snapshot_report *snapshots);
void snapshot_report_deinit(struct snapshot_report *snapshots);

/* Each prints a whole report, in the format that the options ask for. */
void snapshot_report_print_holders(struct snapshot_report *snapshots);
void snapshot_report_print_objects(struct snapshot_report *snapshots);
/* `earlier_path` is the other file, or NULL for two moments of one. */
void snapshot_report_print_diff(struct snapshot_report *snapshots, const char *earlier_path);
