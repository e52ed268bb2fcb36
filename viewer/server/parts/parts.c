#include "viewer/server/parts/parts.h"

void part_put_moment(struct json *json, const char *name, int64_t ms)
{
    JSON_OBJECT (json, NULL) {
        json_put_text(json, "name", name);
        json_put_signed(json, "ms", ms);
    }
}

void part_put_frame(struct json *json, const char *name, const struct frame *frame)
{
    json_put_text(json, "name", name);
    json_put_text(json, "module", frame->module);
    json_put_text(json, "file", frame->file);
    json_put_count(json, "line", frame->line);
    json_put_flag(json, "python", frame->python);
}

void frame_list_put_stack(struct frame_list *list, struct json *json, const char *key, uint32_t stack_id)
{
    AUTO_FREE_VECTOR location_vector stack = {0};

    call_tree_list(list->tree, call_tree_add_stack(list->tree, stack_id), &stack);
    JSON_ARRAY (json, key) {
        VECTOR_EACH (location, &stack) {
            uint32_t index = map_number(&list->number_by_location, *location) - 1;

            *VECTOR_AT(&list->locations, index) = *location;
            json_put_count(json, NULL, index);
        }
    }
}

void frame_list_put_optional(struct frame_list *list, struct json *json, const char *key, uint32_t stack_id)
{
    if (stack_id)
        frame_list_put_stack(list, json, key, stack_id);
    else
        json_put_null(json, key);
}

void frame_list_put_frames(const struct frame_list *list, struct json *json)
{
    JSON_OBJECTS (json, "frames", location, &list->locations) {
        struct frame frame = call_tree_frame(list->tree, *location);
        AUTO_FREE char *name = label_function(&frame);

        part_put_frame(json, name, &frame);
    }
}

void frame_list_deinit(struct frame_list *list)
{
    VECTOR_FREE(&list->locations);
    map_deinit(&list->number_by_location);
}
