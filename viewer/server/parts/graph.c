#include "viewer/server/flame.h"
#include "viewer/server/parts/parts.h"

/* Returns the weight of the stacks that end at each call of the tree. The caller frees it. */
static struct flame_weight *weigh_calls(struct session *session, struct flame_tree *tree)
{
    const struct measurement *measurement = &session->measurement;
    uint32_t *calls = session->call_by_stack;

    VECTOR_EACH (stack, &measurement->stacks)
        if (stack->weight && !calls[stack->stack_id])
            calls[stack->stack_id] = call_tree_add_stack(&session->functions, stack->stack_id);
    flame_tree_update(tree);
    struct flame_weight *weights = memory_allocate(tree->calls.count, sizeof *weights);
    VECTOR_EACH (stack, &measurement->stacks) {
        struct flame_weight *sum = &weights[tree->calls.items[calls[stack->stack_id]].shown];
        int64_t weight = stack->weight;

        if (weight < 0)
            sum->lost += -(uint64_t)weight;
        else
            sum->gained += (uint64_t)weight;
    }
    return weights;
}

/* A search that ends in a line number must match the end of the text, so that app.py:4 does not find app.py:47. */
static bool text_matches(const char *text, const char *search)
{
    const char *colon = strrchr(search, ':');
    bool is_line = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];

    if (!is_line)
        return strcasestr(text, search);
    return strlen(text) >= strlen(search) && strcasecmp(text + strlen(text) - strlen(search), search) == 0;
}

static bool label_matches(const struct label *label, const char *search)
{
    const char *const texts[] = {label->name, label->frame.module, label->frame.python ? label->frame.file : NULL};

    for (size_t index = 0; index < ARRAY_LENGTH(texts); index++)
        if (texts[index] && text_matches(texts[index], search))
            return true;
    return false;
}

/* Adds up the stacks that have a matching frame, including frames that are too narrow to draw. */
static uint64_t weigh_matches(const struct flame_tree *tree, const struct flame_weight *weights, const char *search)
{
    AUTO_FREE bool *labels = memory_allocate(tree->labels.count, sizeof *labels);
    AUTO_FREE bool *calls = memory_allocate(tree->calls.count, sizeof *calls);
    uint64_t width = 0;

    for (size_t id = 1; id < tree->labels.count; id++)
        labels[id] = label_matches(&tree->labels.items[id], search);
    for (size_t id = 1; id < tree->calls.count; id++) {
        calls[id] = calls[tree->calls.items[id].caller] || labels[tree->calls.items[id].label];
        width += calls[id] ? flame_width(weights[id]) : 0;
    }
    return width;
}

bool part_write_flame(struct json *json, struct session *session, const struct query *query, struct error *error)
{
    struct flame_tree *tree = &session->flame_trees[query->frames];
    flame_vector flame = {0};
    CLEANUP(map_deinit) struct map number_by_label = {0};

    if (!measurement_update(&session->measurement, session->report, query, error))
        return false;
    AUTO_FREE struct flame_weight *weights = weigh_calls(session, tree);
    flame_build(&flame, tree, weights, query);
    json_put_known(json, "exit_ms", session->measurement.exit_ms);
    JSON_ARRAY (json, "labels") {
        VECTOR_EACH (frame, &flame) {
            const struct label *label = &tree->labels.items[frame->label];

            if (map_get(&number_by_label, frame->label))
                continue;
            map_put(&number_by_label, frame->label, (uint32_t)number_by_label.count + 1);
            JSON_OBJECT (json, NULL) {
                part_put_frame(json, label->name ? label->name : "", &label->frame);
                json_put_count(json, "key", label->key);
            }
        }
    }
    JSON_ARRAY (json, "frames") {
        VECTOR_EACH (frame, &flame) {
            JSON_ARRAY (json, NULL) {
                json_put_count(json, NULL, frame->depth);
                json_put_count(json, NULL, map_get(&number_by_label, frame->label) - 1);
                json_put_count(json, NULL, frame->weight.gained);
                json_put_count(json, NULL, frame->weight.lost);
            }
        }
    }
    VECTOR_FREE(&flame);
    json_put_count(json, "frameless", flame_width(weights[0]));
    json_put_optional(json, "matched", query->search, query->search ? weigh_matches(tree, weights, query->search) : 0);
    return true;
}
