#include "viewer/server/answers.h"
#include "viewer/server/flame.h"
#include "viewer/server/values.h"

/* The caller frees the result, which has a weight for each call of the outline. */
static struct flame_weight *weigh_calls(struct session *session, struct outline *outline)
{
    const struct ranked_groups *ranked_groups = &session->ranked_groups;
    uint32_t *calls = session->call_by_stack;

    VECTOR_EACH (stack, &ranked_groups->stacks)
        if (stack->weight && !calls[stack->stack_id])
            calls[stack->stack_id] = call_tree_add_stack(&session->functions, stack->stack_id);
    outline_update(outline);
    struct flame_weight *weights = memory_allocate(outline->calls.count, sizeof *weights);
    VECTOR_EACH (stack, &ranked_groups->stacks) {
        struct flame_weight *sum = &weights[outline->calls.items[calls[stack->stack_id]].shown];
        int64_t weight = stack->weight;

        *(weight < 0 ? &sum->lost : &sum->gained) += weight < 0 ? -(uint64_t)weight : (uint64_t)weight;
    }
    return weights;
}

/* A search for app.py:4 does not mean app.py:47. */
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

/* Of the stacks that have a matching frame, however narrow. */
static uint64_t weigh_matches(const struct outline *outline, const struct flame_weight *weights, const char *search)
{
    AUTO_FREE bool *labels = memory_allocate(outline->labels.count, sizeof *labels);
    AUTO_FREE bool *calls = memory_allocate(outline->calls.count, sizeof *calls);
    uint64_t width = 0;

    for (size_t id = 1; id < outline->labels.count; id++)
        labels[id] = label_matches(&outline->labels.items[id], search);
    for (size_t id = 1; id < outline->calls.count; id++) {
        calls[id] = calls[outline->calls.items[id].caller] || labels[outline->calls.items[id].label];
        width += calls[id] ? flame_width(weights[id]) : 0;
    }
    return width;
}

static json_t *describe_label(const struct label *label)
{
    json_t *value = value_of_frame(label->name ? label->name : "", &label->frame);

    json_object_set_new(value, "key", json_integer(label->key));
    return value;
}

json_t *answer_flame(struct session *session, const struct query *query, struct error *error)
{
    struct outline *outline = &session->outlines[query->frames];
    CLEANUP(flame_deinit) struct flame flame = {0};
    CLEANUP(map_deinit) struct map index_by_label = {0};

    if (!ranked_groups_update(&session->ranked_groups, session->report, query, error))
        return NULL;
    AUTO_FREE struct flame_weight *weights = weigh_calls(session, outline);
    json_t *labels = json_array();
    json_t *frames = json_array();
    flame_build(&flame, outline, weights, query);
    VECTOR_EACH (frame, &flame) {
        if (!map_get(&index_by_label, frame->label)) {
            json_array_append_new(labels, describe_label(&outline->labels.items[frame->label]));
            map_put(&index_by_label, frame->label, (uint32_t)json_array_size(labels));
        }
        json_array_append_new(frames, json_pack("[IIII]", as_json(frame->depth),
                                                as_json(map_get(&index_by_label, frame->label) - 1),
                                                as_json(frame->weight.gained), as_json(frame->weight.lost)));
    }
    return json_pack("{so so so sI so}", "exit_ms", value_of_known(session->ranked_groups.exit_ms), "labels", labels,
                     "frames", frames, "frameless", as_json(flame_width(weights[0])), "matched",
                     query->search ? json_integer(as_json(weigh_matches(outline, weights, query->search)))
                                   : json_null());
}
