#include "viewer/server/values.h"

#include "base/terminal.h"
#include "client/output/identity.h"
#include "client/output/places.h"

json_t *value_of_text(const char *text)
{
    AUTO_FREE char *printable = text ? text_printable(text) : NULL;

    return printable ? json_string_nocheck(printable) : json_null();
}

json_t *value_of_known(int64_t number)
{
    return number == STORE_UNKNOWN ? json_null() : json_integer(number);
}

json_t *value_of_error(const struct error *error)
{
    return json_pack("{so}", "error", value_of_text(error->message));
}

json_t *value_of_moment(const char *name, int64_t ms)
{
    return json_pack("{so sI}", "name", value_of_text(name), "ms", (json_int_t)ms);
}

json_t *value_of_frame(const char *name, const struct frame *frame)
{
    return json_pack("{so so so sI sb}", "name", value_of_text(name), "module", value_of_text(frame->module), "file",
                     value_of_text(frame->file), "line", as_json(frame->line), "python", frame->python);
}

json_t *value_of_identity(const struct groups *groups, const struct group *row)
{
    enum grouping by = groups->query.by;
    struct frame python = analysis_python_frame(groups->analysis, row->stack_id);
    const char *module = analysis_owner_frame(groups->analysis, row->stack_id).module;
    AUTO_FREE char *line = python.python ? place_line(&python) : NULL;
    AUTO_FREE char *name = by == BY_MODULE           ? text_copy(module ? module : "[no module]")
                           : by == BY_PYTHON && line ? text_copy(line)
                                                     : identity_describe(groups, row);

    return json_pack("{so so so}", "name", value_of_text(name), "module",
                     value_of_text(grouping_has_module(by) ? module : NULL), "python",
                     value_of_text(grouping_has_line(by) ? line : NULL));
}

json_t *frame_list_add_stack(struct frame_list *list, uint32_t stack_id)
{
    CLEANUP(place_list_deinit) struct place_list places = {0};
    json_t *stack = json_array();

    call_tree_list(list->tree, call_tree_add_stack(list->tree, stack_id), &places);
    VECTOR_EACH (place, &places) {
        if (!map_get(&list->index_by_place, *place)) {
            struct frame frame = call_tree_frame(list->tree, *place);
            AUTO_FREE char *name = place_name(&frame);

            json_array_append_new(list->frames, value_of_frame(name, &frame));
            map_put(&list->index_by_place, *place, (uint32_t)json_array_size(list->frames));
        }
        json_array_append_new(stack, json_integer(map_get(&list->index_by_place, *place) - 1));
    }
    return stack;
}

void frame_list_deinit(struct frame_list *list)
{
    json_decref(list->frames);
    map_deinit(&list->index_by_place);
}
