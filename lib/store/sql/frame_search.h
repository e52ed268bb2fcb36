/* Skips the frames that cannot satisfy a query's conditions on names.
 *
 * Stacks share their outer frames, so a recording has tens of frames for each node of its tree. Remembering each node's
 * nearest matching caller makes a search cost one step for each match. */
#pragma once

#include "store/stacks.h"

enum frame_text { FRAME_MODULE, FRAME_MODULE_PATH, FRAME_FUNCTION, FRAME_FILE, FRAME_TEXTS };
enum text_test { TEST_EQUAL, TEST_LIKE, TEST_GLOB };
enum { MAX_TEXT_CONDITIONS = 8 };

struct text_condition {
    enum frame_text text;
    enum text_test test;
    char *pattern;
};

struct frame_conditions {
    struct text_condition items[MAX_TEXT_CONDITIONS];
    size_t count;
};

/* Remembers the matches that were found for the last few sets of conditions. */
struct frame_memo;

struct frame_memo *frame_memo_create(const struct stack_tree *stacks);
void frame_memo_destroy(struct frame_memo *memo);

/* Returns `node` or its nearest caller that has a frame that meets all the conditions, or 0. */
uint32_t frame_search(struct frame_memo *memo, const struct frame_conditions *conditions, uint32_t node);

void frame_conditions_deinit(struct frame_conditions *conditions);

static inline const char *frame_text(const struct frame *frame, enum frame_text text)
{
    const char *const texts[FRAME_TEXTS] = {frame->module, frame->module_path, frame->function, frame->file};

    return texts[text];
}
