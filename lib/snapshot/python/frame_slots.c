#include "snapshot/python/frame_slots.h"

#include "python/frame_layout.h"
#include "snapshot/python/types.h"

enum {
    MOST_SLOTS = 1 << 16,
    MOST_CALLERS = 1 << 12, /* of the callers with no frame object, this many are followed from one frame object */
    OBJECT_HEADER = 16,
};

/* A walk of one object's or one frame's slots. */
struct slot_walk {
    struct python_heap *python;
    const struct python_frame_layout *layout;
    python_slot_visitor *visit;
    void *context;
    enum reference_kind kind; /* of a slot that has a reference of its own */
    uint64_t code;
};

static struct slot_walk begin_walk(struct python_heap *python, enum reference_kind kind, python_slot_visitor *visit,
                                   void *context)
{
    return (struct slot_walk){python, python_frame_layout_find(python->minor), visit, context, kind, 0};
}

static uint64_t field_address(const struct python_heap *python, uint64_t object, unsigned offset)
{
    return object + python->layout->header_extra + offset;
}

static uint64_t read_field(struct python_heap *python, uint64_t object, unsigned offset)
{
    return memory_source_word(python->source, field_address(python, object, offset));
}

static int32_t read_int(struct python_heap *python, uint64_t address)
{
    int32_t value = 0;

    memory_source_read(python->source, address, &value, sizeof value);
    return value;
}

static int8_t read_byte(struct python_heap *python, uint64_t address)
{
    int8_t value = 0;

    memory_source_read(python->source, address, &value, sizeof value);
    return value;
}

static uint64_t basic_size_of(struct python_heap *python, uint64_t object)
{
    return read_field(python, read_field(python, object, PYTHON_OBJECT_TYPE), PYTHON_TYPE_BASIC_SIZE);
}

uint64_t python_frame_code(struct python_heap *python, uint64_t frame)
{
    uint64_t code = memory_source_word(python->source, frame + python->layout->frame_code);

    code &= ~(uint64_t)PYTHON_REFERENCE_TAGS;
    return code && basic_size_of(python, code) == python->layout->code_size ? code : 0;
}

static void visit_slot(const struct slot_walk *walk, uint64_t word, enum python_slot_role role, uint32_t index,
                       enum reference_kind kind)
{
    unsigned tag = word & PYTHON_REFERENCE_TAGS;
    struct python_slot slot = {word - tag, walk->code, index, role, kind};

    if (!slot.object || (tag && (tag != PYTHON_TAG_UNCOUNTED || !walk->layout->has_tagged_slots)))
        return;
    if (tag && kind == REFERENCE_COUNTED)
        slot.kind = REFERENCE_CERTAIN;
    walk->visit(walk->context, &slot);
}

static void visit_word(const struct slot_walk *walk, uint64_t address, enum python_slot_role role)
{
    visit_slot(walk, memory_source_word(walk->python->source, address), role, 0, walk->kind);
}

static void visit_slots(const struct slot_walk *walk, uint64_t address, uint64_t count, enum python_slot_role role,
                        enum reference_kind kind)
{
    enum { BATCH = 64 };
    uint64_t words[BATCH];

    if (count > MOST_SLOTS)
        return;
    for (uint32_t done = 0; done < count; done += BATCH) {
        uint32_t length = MIN(count - done, (uint64_t)BATCH);

        memory_source_read(walk->python->source, address + (uint64_t)done * WORD, words, (size_t)length * WORD);
        for (uint32_t index = 0; index < length; index++)
            visit_slot(walk, words[index], role, done + index, kind);
    }
}

/* `depth` is negative for a frame that runs, whose stack pointer is in a register. What lies above that is stale. */
static void visit_variables_and_stack(const struct slot_walk *walk, uint64_t frame, uint64_t variables, int64_t depth,
                                      enum reference_kind stack_kind)
{
    uint64_t slots = frame + walk->layout->frame_slots;
    int32_t room = read_int(walk->python, field_address(walk->python, walk->code, walk->layout->code_stack_size));

    if (depth < 0 || depth > room) {
        depth = room;
        stack_kind = REFERENCE_DOUBTFUL;
    }
    visit_slots(walk, slots, variables, SLOT_VARIABLE, walk->kind);
    visit_slots(walk, slots + variables * WORD, (uint64_t)depth, SLOT_TEMPORARY, stack_kind);
}

static void visit_frame_of_3_10(const struct slot_walk *walk, uint64_t frame)
{
    const struct python_frame_layout *layout = walk->layout;
    uint64_t stack = memory_source_word(walk->python->source, frame + PYTHON_3_10_FRAME_STACK);
    int32_t depth = read_int(walk->python, frame + PYTHON_3_10_FRAME_STACK_DEPTH);

    visit_variables_and_stack(walk, frame, (stack - frame - layout->frame_slots) / WORD, depth, walk->kind);
    visit_word(walk, frame + layout->frame_globals, SLOT_GLOBALS);
    visit_word(walk, frame + layout->frame_names, SLOT_NAMES);
    visit_word(walk, frame + PYTHON_3_10_FRAME_BUILTINS, SLOT_OTHER);
    visit_slot(walk, walk->code, SLOT_OTHER, 0, walk->kind);
}

/* A frame borrows its globals from its function. */
static void visit_frame(const struct slot_walk *walk, uint64_t frame, bool is_running)
{
    const struct python_frame_layout *layout = walk->layout;
    struct python_heap *python = walk->python;
    int64_t variables = read_int(python, field_address(python, walk->code, layout->code_variables));
    int64_t top = read_int(python, frame + PYTHON_FRAME_STACK_TOP);
    enum reference_kind stack_kind = walk->kind;

    if (layout->has_tagged_slots) {
        uint64_t pointer = memory_source_word(python->source, frame + PYTHON_FRAME_STACK_TOP);

        /* The pointer is saved before each call, but is out of date between calls. */
        top = (int64_t)(pointer - frame - layout->frame_slots) / WORD;
        if (is_running)
            stack_kind = REFERENCE_POSSIBLE;
    }
    /* Clearing a frame leaves its top below its variables. */
    if (!is_running && top >= 0 && top < variables)
        variables = top;
    visit_variables_and_stack(walk, frame, (uint64_t)variables, top - variables, stack_kind);
    visit_word(walk, frame + layout->frame_function, SLOT_FUNCTION);
    visit_slot(walk, memory_source_word(python->source, frame + layout->frame_globals), SLOT_GLOBALS, 0,
               REFERENCE_CERTAIN);
    visit_word(walk, frame + layout->frame_names, SLOT_NAMES);
    visit_word(walk, frame + python->layout->frame_code, SLOT_OTHER);
}

bool python_running_frame_visit_slots(struct python_heap *python, uint64_t frame, python_slot_visitor *visit,
                                      void *context)
{
    struct slot_walk walk = begin_walk(python, REFERENCE_CERTAIN, visit, context);

    if (python->layout->frame_owner && read_byte(python, frame + python->layout->frame_owner) >= PYTHON_OWNED_BY_C)
        return false;
    walk.code = python_frame_code(python, frame);
    if (!walk.code)
        return false;
    if (walk.layout->frame_object) {
        visit_frame(&walk, frame, true);
        visit_word(&walk, frame + walk.layout->frame_object, SLOT_CALLER);
    } else {
        visit_frame_of_3_10(&walk, frame);
        visit_slot(&walk, frame, SLOT_CALLER, 0, walk.kind);
    }
    return true;
}

static uint64_t generator_of(const struct slot_walk *walk, uint64_t frame)
{
    return frame - walk->layout->generator_frame - walk->python->layout->header_extra;
}

/* Goes as far as the next caller that has a frame object of its own, so that each frame is visited once. The variables
 * count as counted, though the collector may not see them: an unfinished frame's object is never garbage, because the
 * reference that its frame has to it is not explained. */
static void visit_unfinished_calls(const struct slot_walk *walk, uint64_t frame)
{
    struct python_heap *python = walk->python;

    for (unsigned count = 0; frame && count < MOST_CALLERS; count++) {
        int8_t owner = read_byte(python, frame + python->layout->frame_owner);
        struct slot_walk caller = *walk;

        if (owner < PYTHON_OWNED_BY_C) {
            uint64_t object = memory_source_word(python->source, frame + walk->layout->frame_object);

            caller.code = python_frame_code(python, frame);
            if (!caller.code)
                return;
            if (count && object) {
                visit_slot(&caller, object, SLOT_CALLER, 0, REFERENCE_CERTAIN);
                return;
            }
            if (owner == PYTHON_OWNED_BY_GENERATOR)
                visit_slot(&caller, generator_of(&caller, frame), SLOT_OTHER, 0, REFERENCE_CERTAIN);
            else
                visit_frame(&caller, frame, true);
        }
        frame = memory_source_word(python->source, frame + python->layout->frame_previous);
    }
}

/* Such a frame is kept by its generator, and is no caller's. */
static bool is_in_resting_generator(const struct slot_walk *walk, uint64_t frame)
{
    struct python_heap *python = walk->python;

    return read_byte(python, frame + python->layout->frame_owner) == PYTHON_OWNED_BY_GENERATOR &&
           read_byte(python, field_address(python, generator_of(walk, frame), walk->layout->generator_state)) !=
               walk->layout->state_running;
}

void python_frame_object_visit_slots(struct python_heap *python, uint64_t object, python_slot_visitor *visit,
                                     void *context)
{
    struct slot_walk walk = begin_walk(python, REFERENCE_COUNTED, visit, context);
    const struct python_frame_layout *layout = walk.layout;

    visit_word(&walk, field_address(python, object, layout->frame_object_back), SLOT_CALLER);
    visit_word(&walk, field_address(python, object, layout->frame_object_trace), SLOT_OTHER);
    if (!layout->frame_object) {
        walk.code = python_frame_code(python, object);
        if (walk.code)
            visit_frame_of_3_10(&walk, object);
        return;
    }
    for (unsigned offset = layout->frame_object_extras; offset < layout->frame_object_data; offset += WORD)
        visit_word(&walk, field_address(python, object, offset), SLOT_OTHER);

    uint64_t frame = read_field(python, object, PYTHON_FRAME_OBJECT_FRAME);
    if (frame == field_address(python, object, layout->frame_object_data)) {
        walk.code = python_frame_code(python, frame);
        if (walk.code)
            visit_frame(&walk, frame, false);
    } else if (memory_source_word(python->source, frame + layout->frame_object) == object &&
               !is_in_resting_generator(&walk, frame)) {
        visit_unfinished_calls(&walk, frame);
    }
}

void python_generator_visit_slots(struct python_heap *python, uint64_t generator, python_slot_visitor *visit,
                                  void *context)
{
    struct slot_walk walk = begin_walk(python, REFERENCE_COUNTED, visit, context);
    const struct python_frame_layout *layout = walk.layout;
    const struct python_type *type = python_type_of(python, generator);
    /* A plain generator has no such field in 3.10, and later never sets it. */
    bool has_origin = type && strcmp(type->name, "generator") != 0;

    for (unsigned offset = OBJECT_HEADER; offset < layout->generator_exception_link; offset += WORD)
        if (offset != layout->generator_weak_list)
            visit_word(&walk, field_address(python, generator, offset), SLOT_OTHER);
    if (has_origin)
        visit_word(&walk, field_address(python, generator, layout->generator_origin), SLOT_OTHER);
    if (!layout->generator_frame)
        return;

    uint64_t frame = field_address(python, generator, layout->generator_frame);
    int8_t state = read_byte(python, field_address(python, generator, layout->generator_state));
    if (state >= layout->state_cleared) {
        /* From 3.12 the generator has no other pointer to its code, and keeps this one to the end. */
        if (!python->layout->frame_code)
            visit_word(&walk, frame, SLOT_OTHER);
        return;
    }
    walk.code = python_frame_code(python, frame);
    if (!walk.code)
        return;
    visit_frame(&walk, frame, state == layout->state_running);
    visit_word(&walk, frame + layout->frame_object, SLOT_OTHER);
}

struct reference_forwarder {
    reference_visitor *visit;
    void *context;
};

static void forward_reference(void *context, const struct python_slot *slot)
{
    const struct reference_forwarder *forwarder = context;

    forwarder->visit(forwarder->context, slot->object, slot->kind);
}

void python_generator_visit(struct python_heap *python, uint64_t generator, reference_visitor *visit, void *context)
{
    python_generator_visit_slots(python, generator, forward_reference, &(struct reference_forwarder){visit, context});
}

void python_frame_object_visit(struct python_heap *python, uint64_t object, reference_visitor *visit, void *context)
{
    python_frame_object_visit_slots(python, object, forward_reference, &(struct reference_forwarder){visit, context});
}

/* Returns the tuple's item at `*index`. If the tuple is too short, this returns 0 and takes its length off `*index`. */
static uint64_t take_name(struct python_heap *python, uint64_t tuple, uint64_t *index)
{
    uint64_t length = read_field(python, tuple, PYTHON_OBJECT_SIZE);

    if (*index < length)
        return memory_source_word(python->source, tuple + basic_size_of(python, tuple) + *index * WORD);
    *index -= length;
    return 0;
}

uint64_t python_code_variable_name(struct python_heap *python, uint64_t code, uint32_t index)
{
    uint64_t rest = index;

    if (python_frame_layout_find(python->minor)->code_variables)
        return take_name(python, read_field(python, code, PYTHON_CODE_VARIABLE_NAMES), &rest);
    return take_name(python, read_field(python, code, PYTHON_3_10_CODE_LOCAL_NAMES), &rest)
               ?: take_name(python, read_field(python, code, PYTHON_3_10_CODE_CELL_NAMES), &rest)
               ?: take_name(python, read_field(python, code, PYTHON_3_10_CODE_FREE_NAMES), &rest);
}

uint64_t python_code_free_variable_name(struct python_heap *python, uint64_t code, uint32_t index)
{
    const struct python_frame_layout *layout = python_frame_layout_find(python->minor);

    if (!layout->code_variables)
        return take_name(python, read_field(python, code, PYTHON_3_10_CODE_FREE_NAMES), &(uint64_t){index});
    uint32_t all = (uint32_t)read_int(python, field_address(python, code, layout->code_variables));
    uint32_t free_count = (uint32_t)read_int(python, field_address(python, code, layout->code_free_variables));
    return python_code_variable_name(python, code, all - free_count + index);
}

uint64_t python_code_function_name(struct python_heap *python, uint64_t code)
{
    if (python_frame_layout_find(python->minor)->code_variables)
        return read_field(python, code, PYTHON_CODE_QUALIFIED_NAME);
    return memory_source_word(python->source, code + python->layout->code_name);
}

uint32_t python_code_argument_count(struct python_heap *python, uint64_t code)
{
    unsigned offset = python_frame_layout_find(python->minor)->code_arguments;

    return (uint32_t)read_int(python, field_address(python, code, offset));
}
