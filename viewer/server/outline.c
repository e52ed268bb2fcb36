#include "viewer/server/outline.h"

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

static uint32_t find_label(struct outline *outline, uint32_t place)
{
    struct frame frame = call_tree_frame(outline->tree, place);
    const char *home = frame.python ? frame.file : frame.module_path;

    if (!is_shown(outline->choice, &frame))
        return 0;
    char *name = is_nameless(&frame) ? text_format("[%s]", frame.module) : call_tree_name(outline->tree, place);
    AUTO_FREE char *text = text_format("%s\n%s", name, home ? home : "");
    uint32_t id = interner_add_text(&outline->texts, text);
    if (id == outline->labels.count)
        *VECTOR_ADD(&outline->labels) = (struct label){name, frame, (uint32_t)crc32_z(0, (Bytef *)text, strlen(text))};
    else
        free(name);
    return id;
}

void outline_update(struct outline *outline)
{
    const struct call_tree *tree = outline->tree;

    if (!outline->calls.count) {
        VECTOR_ADD(&outline->calls);
        VECTOR_ADD(&outline->labels);
        VECTOR_ADD(&outline->label_by_place);
    }
    for (uint32_t place = (uint32_t)outline->label_by_place.count; place < tree->places.count; place++)
        *VECTOR_ADD(&outline->label_by_place) = find_label(outline, place);
    for (uint32_t id = (uint32_t)outline->calls.count; id < tree->calls.count; id++) {
        uint32_t caller = outline->calls.items[tree->calls.items[id].parent].shown;
        uint32_t label = outline->label_by_place.items[tree->calls.items[id].place];
        bool continues_run =
            label == outline->calls.items[caller].label && is_nameless(&outline->labels.items[label].frame);

        *VECTOR_ADD(&outline->calls) = (struct outline_call){label && !continues_run ? id : caller, caller, label};
    }
}

void outline_deinit(struct outline *outline)
{
    VECTOR_EACH (label, &outline->labels)
        free(label->name);
    VECTOR_FREE(&outline->calls);
    VECTOR_FREE(&outline->labels);
    VECTOR_FREE(&outline->label_by_place);
    interner_deinit(&outline->texts);
}
