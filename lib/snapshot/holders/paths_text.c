/* Joins the steps of a path into one short text. */
#include <limits.h>

#include "base/text.h"
#include "snapshot/holders/paths_roles.h"
#include "snapshot/holders/paths_steps.h"
#include "store/tables/stored_snapshot.h"

enum {
    END_NODES = 48, /* of a long path, this many nodes are read at each end */
    MOST_STEPS = 2 * END_NODES,
    FIRST_STEPS_SHOWN = 5,
    LAST_STEPS_SHOWN = 4,
    MOST_ELEMENTS_IN_A_ROW = 3,
    HEAD_SAMPLE_BITS = 8, /* one node in two to this power remembers the head of its path */
};

struct shown_step {
    struct path_step step;
    bool is_repeated; /* steps were left out after it, as along a linked list */
};

struct path_text {
    struct path_step start;
    struct shown_step steps[MOST_STEPS];
    size_t count;
    bool is_lru_cache;
    char *keeper;       /* the path of what keeps the frame or the function that has the start; or NULL */
    char *frame_keeper; /* the same for a start that may yet come, once the path has reached a traceback or a frame */
};

static void path_text_deinit(struct path_text *text)
{
    free(text->keeper);
    free(text->frame_keeper);
}

static char *write_expression(const struct path_text *text)
{
    char *result = text_copy(text->start.text);
    bool has_gap = false;

    for (size_t index = 0; index < text->count; index++) {
        const struct shown_step *shown = &text->steps[index];

        if (index >= FIRST_STEPS_SHOWN && index + LAST_STEPS_SHOWN < text->count) {
            has_gap = true;
            continue;
        }
        /* The step's own dot is the third of the gap's. */
        if (has_gap && shown->step.kind != STEP_ELEMENT) {
            text_append(&result, "", "..");
            has_gap = false;
        }
        text_append(&result, "", "%s", shown->step.text);
        has_gap = has_gap || shown->is_repeated;
    }
    text_append(&result, "", "%s%s%s", has_gap ? "..." : "", text->start.place ?: "",
                text->is_lru_cache ? " (lru_cache)" : "");
    return result;
}

static void restart(struct path_text *text, const struct path_step *start, bool is_in_frame)
{
    char *keeper = NULL;

    if (start->needs_keeper && is_in_frame)
        keeper = text_copy(text->frame_keeper);
    else if (start->needs_keeper && text->start.text)
        keeper = text->keeper ? text_copy(text->keeper) : write_expression(text);
    path_text_deinit(text);
    *text = (struct path_text){.start = *start, .keeper = keeper};
}

/* Returns false unless the step has been taken before. If it has, the path goes back to there. */
static bool erase_loop(struct path_text *text, const struct path_step *step)
{
    for (size_t index = 0; index < text->count; index++) {
        struct shown_step *earlier = &text->steps[index];

        if (earlier->step.text == step->text && earlier->step.owner == step->owner) {
            earlier->is_repeated = earlier->is_repeated || step->kind == STEP_NAME;
            text->count = index + 1;
            return true;
        }
    }
    return false;
}

static size_t count_last_steps(const struct path_text *text, enum step_kind kind)
{
    size_t count = 0;

    while (count < text->count && text->steps[text->count - count - 1].step.kind == kind)
        count++;
    return count;
}

static void add_step(struct path_text *text, const struct path_step *step)
{
    if (step->kind == STEP_TYPE && text->start.is_nameless && !text->count) {
        text->start.text = step->text + strlen(".");
        return;
    }
    if (step->kind == STEP_ELEMENT ? count_last_steps(text, STEP_ELEMENT) == MOST_ELEMENTS_IN_A_ROW
                                   : erase_loop(text, step))
        return;
    /* The way through a native structure depends on addresses, so only the class at its end is given. */
    if (step->kind == STEP_TYPE)
        text->count -= count_last_steps(text, STEP_TYPE);
    text->steps[text->count++] = (struct shown_step){.step = *step};
}

static bool has_variables(const struct paths *paths, uint32_t node)
{
    return path_is_kind(paths, node, PYTHON_FRAME) || path_is_kind(paths, node, PYTHON_GENERATOR);
}

/* The frames of a generator and of a greenlet are not finished, so their variables need no keeper. */
static bool is_kept_frame(const struct paths *paths, uint32_t node)
{
    uint32_t owner = paths->previous[node];

    return path_is_kind(paths, node, PYTHON_TRACEBACK) ||
           (path_is_kind(paths, node, PYTHON_FRAME) && path_type(paths, owner) && !has_variables(paths, owner));
}

static void add_node(struct path_text *text, struct paths *paths, uint32_t node)
{
    struct path_step step = path_step_to(paths, node);
    uint32_t owner = paths->previous[node];

    if (step.kind == STEP_START)
        restart(text, &step, has_variables(paths, owner));
    else if (step.kind != STEP_NONE)
        add_step(text, &step);
    if (path_is_kind(paths, node, PYTHON_LRU_CACHE))
        text->is_lru_cache = true;
    else if (step.kind != STEP_NONE)
        text->is_lru_cache = false;
    if (!text->frame_keeper && is_kept_frame(paths, node))
        text->frame_keeper = write_expression(text);
}

/* Returns the node that is END_NODES from the start of a path, or the last one if the path is shorter. */
static uint32_t find_head(struct paths *paths, uint32_t node)
{
    AUTO_FREE_VECTOR VECTOR(uint32_t) samples = {0};
    uint32_t ahead = node;

    for (unsigned count = 0; count < END_NODES && ahead; count++)
        ahead = paths->previous[ahead];
    for (; ahead; ahead = paths->previous[ahead], node = paths->previous[node]) {
        if (hash_integer(node) >> (sizeof(uint64_t) * CHAR_BIT - HEAD_SAMPLE_BITS))
            continue;
        uint32_t head = map_get(&paths->heads, node);
        if (head) {
            node = head;
            break;
        }
        *VECTOR_ADD(&samples) = node;
    }
    VECTOR_EACH (sample, &samples)
        map_put(&paths->heads, *sample, node);
    return node;
}

/* Adds the last END_NODES nodes of the way that leads from just after `first` to `last`. */
static void add_nodes(struct path_text *text, struct paths *paths, uint32_t first, uint32_t last)
{
    uint32_t nodes[END_NODES];
    size_t count = 0;

    for (; last != first && count < END_NODES; last = paths->previous[last])
        nodes[count++] = last;
    if (last != first && count_last_steps(text, STEP_NAME))
        text->steps[text->count - 1].is_repeated = true;
    while (count)
        add_node(text, paths, nodes[--count]);
}

char *paths_describe(struct paths *paths, uint32_t node)
{
    CLEANUP(path_text_deinit) struct path_text text = {0};

    if (!node)
        return text_copy("the process");
    uint32_t head = find_head(paths, node);
    add_nodes(&text, paths, 0, head);
    add_nodes(&text, paths, head, node);
    char *result = write_expression(&text);
    if (text.keeper)
        text_append(&result, " ", HOLDER_KEEPER_WORDS "%s)", text.keeper);
    return result;
}
