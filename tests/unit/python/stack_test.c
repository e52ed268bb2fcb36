/* Tests the Python merge on frames that are laid out by hand, as each known build of CPython would have them.
 *
 * A thread's stack is written as words, outermost first, in the order of the calls:
 *
 *     M, N     a native frame              E      a native frame of the evaluator
 *     a3       the function a, at line 3   a0     a frame that is still being set up; g is a generator
 *     _        a gap in the C stack        *      the next Python frame has a wild pointer to its caller
 *     !        the native walk was cut     ?      the native walk met code with no unwind data
 *
 * The merged stack is written in the same way, with the names and lines that were sent to the daemon. */
#include "tracer/python/stack.h"

#include <alloca.h>
#include <ctype.h>
#include <stdio.h>

#include "tests/unit/base/unit.h"
#include "tracer/python/collector.h"
#include "tracer/record/record.h"

enum { OBJECT_WORDS = 48, FUNCTIONS = 'z' - 'a' + 1, LINES = 10, MOST_FRAMES = 1100, MOST_PLACES = 4096 };
enum { NATIVE_FRAME_SIZE = 128, NATIVE_BASE = 0x1000, WILD_POINTER = 0x2000, NAME_SIZE = 8, TEXT_SIZE = 16384 };

typedef uintptr_t object[OBJECT_WORDS];

/* The interpreter's memory, and what the daemon has been told. */
static struct {
    object state;
    object root_c_frame;
    object line_table;
    object names[FUNCTIONS];
    object codes[FUNCTIONS];
    object frames[MOST_FRAMES];
    bool has_no_state;
    struct kept_frame natives[WIRE_MAX_FRAMES];
    uint32_t native_depth;

    struct python_stack stack;
    uint64_t merged[WIRE_MAX_MERGED]; /* outermost first */
    uint32_t merged_depth;
    uint32_t kept;
    struct {
        uint64_t id;
        char name[NAME_SIZE];
    } places[MOST_PLACES];
    size_t place_count;
    size_t jit_warnings;
} fake;

/* The merge takes only an address above its own frame for part of the C stack, so main allocates this. */
static uintptr_t c_stack_top;

struct python_interpreter python;
struct wiped_page *wiped_page = &(struct wiped_page){.generation = GENERATION_FIRST};

uintptr_t python_thread_state(struct python_thread *thread, const struct call *call)
{
    (void)thread;
    (void)call;
    return fake.has_no_state ? 0 : (uintptr_t)fake.state;
}

void python_collector_watch(void)
{
}

bool system_can_read(uintptr_t address)
{
    return address > WILD_POINTER;
}

void record_write_note(struct thread *thread, enum wire_type type, const void *body, size_t body_size, const char *text,
                       size_t text_size)
{
    const struct wire_python_place *place = body;

    (void)thread;
    (void)body_size;
    (void)text_size;
    if (type == WIRE_PROBLEM) {
        fake.jit_warnings++;
        return;
    }
    assert_true(fake.place_count < MOST_PLACES);
    fake.places[fake.place_count].id = place->frame;
    snprintf(fake.places[fake.place_count].name, NAME_SIZE, "%c%c", text[0], (char)('0' + place->line));
    fake.place_count++;
}

/* Stores the low `size` bytes of a value. */
static void put(uintptr_t base, size_t offset, uint64_t value, size_t size)
{
    memcpy((char *)base + offset, &value, size);
}

static void put_word(uintptr_t base, size_t offset, uintptr_t value)
{
    put(base, offset, value, sizeof value);
}

static uintptr_t code_named(char name)
{
    return (uintptr_t)fake.codes[name - 'a'];
}

/* Instruction N is at line N, and instruction 0 comes before the first that a traceback shows. */
static void make_line_table(void)
{
    enum { ONE_LINE_ENTRY = 0x80 | 10 << 3, NEXT_LINE = 1 << 3 };
    uint8_t *entry = (uint8_t *)fake.line_table + python_offset(PYTHON_BYTES_DATA);

    for (int line = 0; line < LINES; line++, entry += 2) {
        if (python.layout.minor == 10) {
            entry[0] = PYTHON_INSTRUCTION_SIZE;
            entry[1] = line ? 1 : 0;
        } else {
            entry[0] = line ? ONE_LINE_ENTRY + NEXT_LINE : ONE_LINE_ENTRY;
        }
    }
    put_word((uintptr_t)fake.line_table, python_offset(PYTHON_OBJECT_SIZE), (uintptr_t)LINES * 2);
}

static void make_code(uintptr_t code, char name)
{
    const struct python_layout *layout = &python.layout;
    uintptr_t string = (uintptr_t)fake.names[name - 'a'];
    uint32_t flags = 1 << PYTHON_KIND_SHIFT | PYTHON_IS_COMPACT | PYTHON_IS_ASCII;

    put_word(string, python_offset(PYTHON_OBJECT_SIZE), 1);
    put(string, python_offset(PYTHON_STRING_STATE), flags << layout->string_flags_shift, sizeof flags);
    put(string, layout->ascii_data, (uint8_t)name, 1);
    put_word(code, python_offset(PYTHON_OBJECT_TYPE), python.code_type);
    put_word(code, python_offset(PYTHON_OBJECT_SIZE), LINES);
    put_word(code, layout->code_name, string);
    put_word(code, layout->code_file, string);
    put_word(code, layout->code_lines, (uintptr_t)fake.line_table);
    if (layout->code_first_traceable)
        put(code, layout->code_first_traceable, 1, sizeof(int32_t));
}

/* Builds are numbered by twice their minor version, plus one if they are free-threaded. */
#define FROM_MINOR(minor) (2 * (minor))

/* Starts afresh with the first known build from `*next` on. Returns false after the last. */
static bool start_next_build(unsigned *next)
{
    for (; *next < 2 * UINT8_MAX; (*next)++) {
        const struct python_layout *layout = python_layout_find(*next / 2, *next % 2);

        if (!layout)
            continue;
        memset(&fake, 0, sizeof fake);
        python = (struct python_interpreter){.found = true, .layout = *layout, .code_type = (uintptr_t)&python};
        make_line_table();
        for (int name = 'a'; name <= 'z'; name++)
            make_code(code_named((char)name), (char)name);
        return true;
    }
    return false;
}

/* How far the laying out of a stack has come. */
struct builder {
    uintptr_t sp;
    uintptr_t anchor; /* of the call of the evaluator that has not yet run a frame, or 0 */
    uintptr_t c_frame;
    uintptr_t frame;
    size_t frame_count;
    struct kept_frame natives[WIRE_MAX_FRAMES];
    uint32_t native_depth;
};

static void enter_evaluator(struct builder *builder)
{
    const struct python_layout *layout = &python.layout;

    if (layout->c_frame_previous) {
        put_word(builder->anchor, layout->c_frame_previous, builder->c_frame);
        builder->c_frame = builder->anchor;
    } else {
        put_word(builder->anchor, layout->frame_previous, builder->frame);
        put(builder->anchor, layout->frame_owner, PYTHON_OWNED_BY_C, 1);
        builder->frame = builder->anchor;
    }
}

static void add_python_frame(struct builder *builder, char name, size_t line)
{
    const struct python_layout *layout = &python.layout;
    uintptr_t frame = (uintptr_t)fake.frames[builder->frame_count++];
    uintptr_t code = code_named(name);

    if (builder->anchor)
        enter_evaluator(builder);
    put_word(frame, layout->frame_previous, builder->frame);
    put_word(frame, layout->frame_code, code);
    put_word(frame, layout->frame_position,
             layout->minor == 10 ? line : code + layout->code_size + line * PYTHON_INSTRUCTION_SIZE);
    if (layout->frame_is_entry)
        put(frame, layout->frame_is_entry, builder->anchor != 0, 1);
    if (layout->frame_owner)
        put(frame, layout->frame_owner, name == 'g' ? PYTHON_OWNED_BY_GENERATOR : 0, 1);
    builder->frame = frame;
    builder->anchor = 0;
}

static void add_word(struct builder *builder, const char *word)
{
    if (islower(*word)) {
        add_python_frame(builder, *word, (size_t)(word[1] - '0'));
    } else if (*word == '*') {
        builder->frame = WILD_POINTER;
    } else if (*word == '!' || *word == '?') {
        uintptr_t marker = *word == '!' ? WIRE_FRAME_CUT : WIRE_FRAME_NO_DATA;

        builder->natives[0].registers = (struct registers){.ip = marker, .sp = UINTPTR_MAX};
        builder->native_depth = 1;
    } else {
        builder->sp -= NATIVE_FRAME_SIZE;
        builder->anchor = *word == 'E' ? builder->sp : 0;
        if (*word != '_')
            builder->natives[builder->native_depth++].registers =
                (struct registers){.ip = NATIVE_BASE + (uintptr_t)*word, .sp = builder->sp};
    }
}

/* Lays the stack out in memory, and returns the change that the native unwinder would report. */
static struct stack_change lay_out(const char *calls)
{
    const struct python_layout *layout = &python.layout;
    struct builder builder = {.sp = c_stack_top, .c_frame = (uintptr_t)fake.root_c_frame};
    uint32_t kept = 0;

    for (const char *word = calls; *word; word++)
        if (*word != ' ' && !isdigit(*word))
            add_word(&builder, word);
    if (layout->thread_c_frame)
        put_word((uintptr_t)fake.state, layout->thread_c_frame, builder.c_frame);
    if (layout->thread_frame)
        put_word((uintptr_t)fake.state, layout->thread_frame, builder.frame);
    else
        put_word(builder.c_frame, layout->c_frame_frame, builder.frame);
    while (!strchr(calls, '!') && kept < builder.native_depth && kept < fake.native_depth &&
           memcmp(&builder.natives[kept].registers, &fake.natives[kept].registers, sizeof(struct registers)) == 0)
        kept++;
    memcpy(fake.natives, builder.natives, sizeof fake.natives);
    fake.native_depth = builder.native_depth;
    return (struct stack_change){.added_count = builder.native_depth - kept, .kept = kept};
}

static char *put_name(char *text, uint64_t frame)
{
    if (frame < WIRE_MARKER_COUNT)
        return stpcpy(text, frame == WIRE_FRAME_CUT ? "!" : "?");
    if (!(frame & WIRE_PYTHON_FRAME))
        return stpcpy(text, (char[]){(char)(frame - NATIVE_BASE), '\0'});
    for (size_t index = 0; index < fake.place_count; index++)
        if (fake.places[index].id == frame)
            return stpcpy(text, fake.places[index].name);
    return stpcpy(text, "unsent");
}

/* Merges a stack, applies the change to the previous result as the daemon would, and returns the new result. */
static const char *merge(const char *calls)
{
    static char text[TEXT_SIZE];
    struct stack_change change = python_stack_merge(&fake.stack, fake.natives, lay_out(calls), NULL, NULL);
    char *end = text;

    assert_true(change.kept <= fake.merged_depth);
    fake.kept = change.kept;
    fake.merged_depth = change.kept + change.added_count;
    for (uint32_t index = 0; index < change.added_count; index++)
        fake.merged[fake.merged_depth - 1 - index] = change.added[index];
    *end = '\0';
    for (uint32_t index = 0; index < fake.merged_depth; index++)
        end = put_name(stpcpy(end, index ? " " : ""), fake.merged[index]);
    return text;
}

#define assert_merge(calls, result, kept_frames)   \
    do {                                           \
        assert_string_equal(merge(calls), result); \
        assert_int_equal(fake.kept, kept_frames);  \
    } while (0)

static char *repeat(char *text, const char *words, size_t count)
{
    for (size_t index = 0; index < count; index++)
        text = stpcpy(text, words);
    return text;
}

TEST(a_stack_with_no_python_frames_is_left_as_it_is)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++) {
        assert_merge("M N", "M N", 0);
        assert_merge("M E N", "M E N", 1);
    }
}

TEST(python_frames_become_the_callers_of_their_evaluator)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++)
        assert_merge("M E a1 N", "M a1 E N", 0);
    for (unsigned build = FROM_MINOR(11); start_next_build(&build); build++)
        assert_merge("M E a1 b2 c3 N", "M a1 b2 c3 E N", 0);
}

TEST(each_nested_call_of_the_evaluator_gets_its_own_frames)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++)
        assert_merge("M E a1 E b2 N O E c3 P", "M a1 E b2 E N O c3 E P", 0);
    for (unsigned build = FROM_MINOR(11); start_next_build(&build); build++)
        assert_merge("M E a1 b2 N E a3 c4 E d5", "M a1 b2 E N a3 c4 E d5 E", 0);
}

TEST(a_frame_that_is_being_set_up_is_hidden_unless_it_is_a_generators)
{
    for (unsigned build = FROM_MINOR(11); start_next_build(&build); build++) {
        assert_merge("M E a1 b0 N", "M a1 E N", 0);
        assert_merge("M E a1 b0 N", "M a1 E N", 4);
        assert_merge("M E a1 g0 N", "M a1 g0 E N", 2);
    }
}

TEST(an_unchanged_stack_is_kept_whole_and_sends_no_place_again)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++) {
        assert_merge("M E a1 N E b2 O", "M a1 E N b2 E O", 0);
        assert_merge("M E a1 N E b2 O", "M a1 E N b2 E O", 7);
        assert_merge("M E a1 N E b2 P", "M a1 E N b2 E P", 6);
        assert_int_equal(fake.place_count, 2);
    }
}

TEST(a_change_of_line_is_seen_though_the_native_frames_are_the_same)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++) {
        assert_merge("M E a1 N E b2 O", "M a1 E N b2 E O", 0);
        assert_merge("M E a1 N E b3 O", "M a1 E N b3 E O", 4);
        assert_merge("M E a2 N E b3 O", "M a2 E N b3 E O", 1);
        assert_merge("M E c2 N E b3 O", "M c2 E N b3 E O", 1);
    }
}

TEST(calls_and_returns_inside_one_evaluator_keep_the_outer_frames)
{
    for (unsigned build = FROM_MINOR(11); start_next_build(&build); build++) {
        assert_merge("M E a1 N", "M a1 E N", 0);
        assert_merge("M E a1 b2 c3 N", "M a1 b2 c3 E N", 2);
        assert_merge("M E a1 b2 N", "M a1 b2 E N", 3);
        assert_merge("M E N", "M E N", 1);
        assert_merge("M E a1 N", "M a1 E N", 1);
    }
}

TEST(unchanged_python_frames_are_placed_again_when_outer_native_ones_change)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++) {
        assert_merge("M N E a1 O", "M N a1 E O", 0);
        assert_merge("M P E a1 O", "M P a1 E O", 1);
        assert_merge("M _ E a1 O", "M a1 E O", 1);
        assert_merge("M N E a1 O", "M N a1 E O", 1);
    }
}

TEST(python_frames_beyond_a_native_cut_go_just_inside_its_marker)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++) {
        assert_merge("M E a1 N E b2 ! O E c3", "! a1 b2 O c3 E", 0);
        assert_merge("M E a1 N E b2 ! O E c3", "! a1 b2 O c3 E", 0);
        assert_merge("M E a1 N E b2 O E c3", "M a1 E N b2 E O c3 E", 0);
    }
}

TEST(too_many_python_frames_are_cut_at_the_outer_end)
{
    static char calls[TEXT_SIZE];
    static char result[TEXT_SIZE];

    for (unsigned build = FROM_MINOR(11); start_next_build(&build); build++) {
        repeat(stpcpy(calls, "M E a1"), " b2", WIRE_MAX_DEPTH - 2);
        stpcpy(repeat(stpcpy(result, "M a1"), " b2", WIRE_MAX_DEPTH - 2), " E");
        assert_string_equal(merge(calls), result);

        repeat(stpcpy(calls, "M E a1"), " b2", WIRE_MAX_DEPTH);
        /* From 3.12 the anchor is a frame too, and is lost in the cut. */
        stpcpy(repeat(stpcpy(result, "!"), " b2", WIRE_MAX_DEPTH), " M E");
        if (python.layout.c_frame_previous)
            stpcpy(repeat(stpcpy(result, "! M"), " b2", WIRE_MAX_DEPTH), " E");
        assert_string_equal(merge(calls), result);
        assert_string_equal(merge(calls), result);
        assert_string_equal(merge("M E a1 b2 b2"), "M a1 b2 b2 E");

        /* If both are cut, the native marker is the outermost frame. */
        stpcpy(repeat(stpcpy(calls, "M E a1"), " b2", WIRE_MAX_DEPTH), " ! N");
        stpcpy(repeat(stpcpy(result, "! !"), " b2", WIRE_MAX_DEPTH), " N");
        assert_string_equal(merge(calls), result);
    }
}

TEST(a_wild_pointer_ends_the_walk)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++)
        assert_merge("M E a1 N * E b2 O", "M E N b2 E O", 0);
}

TEST(a_thread_that_loses_its_state_loses_its_python_frames)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++) {
        assert_merge("M E a1 N", "M a1 E N", 0);
        fake.has_no_state = true;
        assert_merge("M E a1 N", "M E N", 1);
    }
}

TEST(new_code_at_the_address_of_freed_code_gets_its_own_name)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++) {
        assert_merge("M E a1 N", "M a1 E N", 0);
        make_code(code_named('a'), 'z');
        (*python_code_epoch(code_named('a')))++;
        python.codes_freed++;
        assert_merge("M E a1 N", "M z1 E N", 1);
    }
}

TEST(a_new_session_is_told_the_places_again)
{
    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++) {
        assert_merge("M E a1", "M a1 E", 0);
        wiped_page->generation++;
        python_stack_reset(&fake.stack);
        fake.native_depth = 0;
        fake.place_count = 0;
        assert_merge("M E a1", "M a1 E", 0);
    }
}

TEST(code_from_the_jit_is_reported_once)
{
    for (unsigned build = FROM_MINOR(13); start_next_build(&build); build++) {
        assert_merge("M E a1 b2 ? J", "? a1 b2 J", 0);
        put_word(code_named('a'), python.layout.code_executors, 1);
        merge("M E a1 b2 N");
        assert_int_equal(fake.jit_warnings, 0);
        merge("M E a1 b2 ? J");
        merge("M E a1 b2 ? J");
        assert_int_equal(fake.jit_warnings, 1);
    }
}

/* One native frame of a random stack, with the Python frames that it runs. */
struct level {
    char native[NAME_SIZE];
    char python[2 * NAME_SIZE];
};

static struct level draw_level(unsigned *seed)
{
    static const char *const natives[] = {" E", " E", " E", " N", " O", " _"};
    struct level level = {0};
    char *end = level.python;

    stpcpy(level.native, natives[(size_t)rand_r(seed) % ARRAY_LENGTH(natives)]);
    int count = level.native[1] == 'E' ? rand_r(seed) % (python.layout.minor == 10 ? 2 : 4) : 0;
    for (int index = 0; index < count; index++) {
        /* CPython leaves a frame at one position for a call into C, and at another for a call that it runs itself. */
        int line = (index == count - 1 ? '1' : '3') + rand_r(seed) % 2;

        end = stpcpy(end, (char[]){' ', (char)('a' + rand_r(seed) % 2), (char)line, '\0'});
    }
    return level;
}

TEST(any_series_of_stacks_gives_what_each_would_give_alone)
{
    enum { LEVELS = 6, STACKS = 5000 };
    unsigned seed = 1;

    for (unsigned build = FROM_MINOR(10); start_next_build(&build); build++) {
        struct level levels[LEVELS];

        for (size_t index = 0; index < LEVELS; index++)
            levels[index] = draw_level(&seed);
        for (int round = 0; round < STACKS; round++) {
            char calls[LEVELS * sizeof *levels] = "M";
            char result[LEVELS * sizeof *levels] = "M";
            int changed = rand_r(&seed) % LEVELS;
            int depth = rand_r(&seed) % (LEVELS + 1);

            levels[changed] = draw_level(&seed);
            for (const struct level *level = levels; level < levels + depth; level++) {
                stpcpy(stpcpy(strchr(calls, '\0'), level->native), level->python);
                stpcpy(stpcpy(strchr(result, '\0'), level->python), level->native[1] == '_' ? "" : level->native);
            }
            assert_string_equal(merge(calls), result);
        }
    }
}

int main(void)
{
    enum { C_STACK_SIZE = 32 * NATIVE_FRAME_SIZE };
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stack_with_no_python_frames_is_left_as_it_is),
        cmocka_unit_test(python_frames_become_the_callers_of_their_evaluator),
        cmocka_unit_test(each_nested_call_of_the_evaluator_gets_its_own_frames),
        cmocka_unit_test(a_frame_that_is_being_set_up_is_hidden_unless_it_is_a_generators),
        cmocka_unit_test(an_unchanged_stack_is_kept_whole_and_sends_no_place_again),
        cmocka_unit_test(a_change_of_line_is_seen_though_the_native_frames_are_the_same),
        cmocka_unit_test(calls_and_returns_inside_one_evaluator_keep_the_outer_frames),
        cmocka_unit_test(unchanged_python_frames_are_placed_again_when_outer_native_ones_change),
        cmocka_unit_test(python_frames_beyond_a_native_cut_go_just_inside_its_marker),
        cmocka_unit_test(too_many_python_frames_are_cut_at_the_outer_end),
        cmocka_unit_test(a_wild_pointer_ends_the_walk),
        cmocka_unit_test(a_thread_that_loses_its_state_loses_its_python_frames),
        cmocka_unit_test(new_code_at_the_address_of_freed_code_gets_its_own_name),
        cmocka_unit_test(a_new_session_is_told_the_places_again),
        cmocka_unit_test(code_from_the_jit_is_reported_once),
        cmocka_unit_test(any_series_of_stacks_gives_what_each_would_give_alone),
    };

    c_stack_top = (uintptr_t)memset(alloca(C_STACK_SIZE), 0, C_STACK_SIZE) + C_STACK_SIZE;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
