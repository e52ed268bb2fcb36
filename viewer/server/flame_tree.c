#include "viewer/server/flame_tree.h"

#include <zlib.h>

#include "base/text.h"

static const char import_machinery[] = "<frozen importlib.";

static bool is_shown(enum frame_choice choice, const struct frame *frame)
{
    if (!frame->python)
        return choice != FRAMES_PYTHON;
    return choice != FRAMES_NATIVE && !(frame->file && text_starts_with(frame->file, import_machinery));
}

static bool is_nameless(const struct frame *frame)
{
    return !frame->function && frame->module;
}

static uint32_t find_label(struct flame_tree *tree, uint32_t location)
{
    struct frame frame = call_tree_frame(tree->source, location);
    const char *home = frame.python ? frame.file : frame.module_path;

    if (!is_shown(tree->choice, &frame))
        return 0;
    char *name = is_nameless(&frame) ? text_format("[%s]", frame.module) : call_tree_name(tree->source, location);
    AUTO_FREE char *text = text_format("%s\n%s", name, home ? home : "");
    uint32_t id = interner_add_text(&tree->texts, text);
    if (id == tree->labels.count)
        *VECTOR_ADD(&tree->labels) = (struct label){name, frame, (uint32_t)crc32_z(0, (Bytef *)text, strlen(text))};
    else
        free(name);
    return id;
}

void flame_tree_update(struct flame_tree *tree)
{
    const struct call_tree *source = tree->source;

    if (!tree->calls.count) {
        VECTOR_ADD(&tree->calls);
        VECTOR_ADD(&tree->labels);
        VECTOR_ADD(&tree->label_by_location);
    }
    for (uint32_t location = (uint32_t)tree->label_by_location.count; location < source->locations.count; location++)
        *VECTOR_ADD(&tree->label_by_location) = find_label(tree, location);
    for (uint32_t id = (uint32_t)tree->calls.count; id < source->calls.count; id++) {
        uint32_t caller = tree->calls.items[source->calls.items[id].parent].shown;
        uint32_t label = tree->label_by_location.items[source->calls.items[id].location];
        bool continues_run = label == tree->calls.items[caller].label && is_nameless(&tree->labels.items[label].frame);

        *VECTOR_ADD(&tree->calls) = (struct flame_tree_call){label && !continues_run ? id : caller, caller, label};
    }
}

void flame_tree_deinit(struct flame_tree *tree)
{
    VECTOR_EACH (label, &tree->labels)
        free(label->name);
    VECTOR_FREE(&tree->calls);
    VECTOR_FREE(&tree->labels);
    VECTOR_FREE(&tree->label_by_location);
    interner_deinit(&tree->texts);
}
