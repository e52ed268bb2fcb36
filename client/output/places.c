#include "client/output/places.h"

#include <inttypes.h>

#include "analysis/stacks/names.h"
#include "base/text.h"

char *place_name(const struct frame *frame)
{
    if (frame->function)
        return frame->python ? text_copy(frame->function) : name_fold(frame->function);
    if (frame->module)
        return text_format("%s+0x%" PRIx64, frame->module, frame->offset);
    return frame->offset ? text_format("0x%" PRIx64, frame->offset) : text_copy("[no stack]");
}

char *place_line(const struct frame *frame)
{
    char *text = place_name(frame);

    if (frame->file)
        text_append(&text, " at ", "%s", basename(frame->file));
    if (frame->file && frame->line)
        text_append(&text, ":", "%" PRIu32, frame->line);
    return text;
}

char *place_describe(struct analysis *analysis, struct frame_position position, bool with_line)
{
    struct frame frame = analysis_frame(analysis, position);
    char *text = with_line ? place_line(&frame) : place_name(&frame);
    struct frame caller;

    if (!frame.function && attribution_find_named_caller(analysis->attribution, position, &caller)) {
        AUTO_FREE char *name = place_name(&caller);

        text_append(&text, " under ", "%s", name);
    }
    return text;
}

char *place_python(struct frame frame)
{
    if (!frame.python || !frame.file)
        return text_copy(frame.python ? "[not named yet]" : "[no Python frame]");
    return text_format("%s at %s:%" PRIu32, frame.function, frame.file, frame.line);
}
