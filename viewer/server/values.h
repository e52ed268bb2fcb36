/* What the answers have in common, as JSON. Each result is a new reference. */
#pragma once

#include <jansson.h>

#include "analysis/groups.h"
#include "client/export/calls.h"

/* Printable, or null. */
json_t *value_of_text(const char *text);
/* Null if it is STORE_UNKNOWN. */
json_t *value_of_known(int64_t number);
json_t *value_of_error(const struct error *error);
json_t *value_of_moment(const char *name, int64_t ms);
json_t *value_of_frame(const char *name, const struct frame *frame);
/* What a row is called, with its module and its line of Python. */
json_t *value_of_identity(const struct groups *groups, const struct group *row);

static inline json_int_t as_json(uint64_t count)
{
    return (json_int_t)count;
}

/* The frames of one answer's stacks, each once. Start with the tree, an empty array, and zeros. */
struct frame_list {
    struct call_tree *tree;
    json_t *frames;
    struct map index_by_place;
};

/* Indexes of frames, from the owner outwards. */
json_t *frame_list_add_stack(struct frame_list *list, uint32_t stack_id);
void frame_list_deinit(struct frame_list *list);
