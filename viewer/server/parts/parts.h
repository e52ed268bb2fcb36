/* The parts of a reply, about one for each panel of the page, and the JSON that several of them write. */
#pragma once

#include "analysis/reports/selection.h"
#include "base/units.h"
#include "client/output/json.h"
#include "viewer/server/session.h"

/* Adds the part's members to the open object. The session's analysis has the query's filter. */
typedef bool part_writer(struct json *json, struct session *session, const struct query *query, struct error *error);

part_writer part_write_overview;
part_writer part_write_verdicts;
part_writer part_write_timeline;
part_writer part_write_holders;
part_writer part_write_objects;
part_writer part_write_histograms;
part_writer part_write_rss;
part_writer part_write_flame;
part_writer part_write_sites;
part_writer part_write_errors;
part_writer part_write_doctor;

/* A view that the page opens on, or that a click on a finding leads to. */
struct page_link {
    const struct process *process; /* NULL if there is nothing to show */
    const char *heap;
    enum view_measure measure;
    enum grouping by;
    struct unit_text from; /* this and `to` are empty for the whole run */
    struct unit_text to;
};

/* Both use the findings that part_write_verdicts has left in the session's report. */
struct page_link page_link_to_start(const struct session *session);
struct page_link page_link_to_finding(const struct session *session, const struct finding *finding);

/* Adds an object with the members `name` and `ms` to the open array. */
void part_put_moment(struct json *json, const char *name, int64_t ms);
/* Adds a frame's members to the open object. */
void part_put_frame(struct json *json, const char *name, const struct frame *frame);

/* The frames of one reply's stacks, so that each is sent once. Start with the tree, and zeros. */
struct frame_list {
    struct call_tree *tree;
    location_vector locations;
    struct map number_by_location; /* an index plus one */
};

/* Writes a stack as indexes into the list, from the owner outwards. */
void frame_list_put_stack(struct frame_list *list, struct json *json, const char *key, uint32_t stack_id);
/* Like frame_list_put_stack, but writes null for a stack id of 0. */
void frame_list_put_optional(struct frame_list *list, struct json *json, const char *key, uint32_t stack_id);
/* Writes the member `frames`. Call it after the last stack. */
void frame_list_put_frames(const struct frame_list *list, struct json *json);
void frame_list_deinit(struct frame_list *list);
