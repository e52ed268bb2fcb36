/* A new version also goes in scripts/check-conda, where tests/system/python_layouts.py checks it by its headers. */
#include "python/layout.h"

#include <stddef.h>

#define NAMES_SINCE_3_11 .code_file = 112, .code_name = 120, .code_lines = 136
#define SINCE_3_12                                                                                        \
    NAMES_SINCE_3_11, .frame_previous = 8, .frame_position = 56, .code_first_line = 68, .ascii_data = 40, \
                      .compact_data = 56
#define FREE_THREADED                                                                                          \
    .is_free_threaded = true, .header_extra = 16, .frame_previous = 8, .frame_position = 56, .code_file = 128, \
    .code_name = 136, .code_lines = 152, .code_first_line = 84, .code_executors = 168, .ascii_data = 56,       \
    .compact_data = 72
#define FREE_THREADED_SINCE_3_14                                                                       \
    FREE_THREADED, .frame_copy = 72, .frame_owner = 78, .code_size = 232, .code_first_traceable = 208, \
                   .code_copies = 224, .string_flags_shift = 6

/* What both builds of a version share. */
#define RUNTIME_3_13                                                                                        \
    .minor = 13, .table_collector = 80, .table_collecting = 576, .table_gil_holder = 144, .thread_id = 152, \
    .thread_frame = 72
#define RUNTIME_3_14                                                                                        \
    .minor = 14, .table_collector = 88, .table_collecting = 656, .table_gil_holder = 152, .thread_id = 152, \
    .thread_frame = 72
#define RUNTIME_3_15                                                                                        \
    .minor = 15, .table_collector = 88, .table_collecting = 760, .table_gil_holder = 152, .thread_id = 176, \
    .thread_frame = 72, .has_state_in_tls = true

#define OBJECTS(tuple, type_name, dict, values)                                    \
    .tuple_items = (tuple), .heap_type_name = (type_name), .managed_dict = (dict), \
    .values_place = PYTHON_VALUES_##values

// clang-format off
static const struct python_layout layouts[] = {
    {.minor = 10, .runtime_finalizing = 16, .runtime_main_interpreter = 40,
     .interpreter_collecting = 816, .runtime_gil_holder = 360,
     .thread_id = 176, .thread_frame = 24, .thread_c_frame = 48, .c_frame_previous = 8,
     .frame_previous = 24, .frame_code = 32, .frame_position = 96,
     .code_size = 176, .code_file = 104, .code_name = 112, .code_lines = 120, .code_first_line = 40,
     .ascii_data = 48, .compact_data = 72, OBJECTS(24, 848, 0, IN_DICT)},
    {.minor = 11, .runtime_finalizing = 24, .runtime_main_interpreter = 48,
     .interpreter_collecting = 848, .runtime_gil_holder = 368,
     .thread_id = 152, .thread_c_frame = 56, .c_frame_frame = 8, .c_frame_previous = 16,
     .frame_previous = 48, .frame_code = 32, .frame_position = 56, .frame_is_entry = 68, .frame_owner = 69,
     .code_size = 184, NAMES_SINCE_3_11, .code_first_line = 72, .code_first_traceable = 168,
     .ascii_data = 48, .compact_data = 72, OBJECTS(24, 848, 24, BEFORE_DICT)},
    {.minor = 12, SINCE_3_12, .runtime_finalizing = 24, .runtime_main_interpreter = 48,
     .interpreter_collecting = 312, .interpreter_gil_holder = 1048,
     .thread_id = 136, .thread_c_frame = 56, .frame_owner = 70, .code_size = 192, .code_first_traceable = 176,
     OBJECTS(24, 856, 24, OR_DICT)},
    {RUNTIME_3_13, SINCE_3_12, .frame_owner = 70, .code_size = 200, .code_first_traceable = 184, .code_executors = 152,
     OBJECTS(24, 856, 24, INLINE)},
    {RUNTIME_3_14, SINCE_3_12, .frame_owner = 74, .code_size = 208, .code_first_traceable = 192, .code_executors = 152,
     OBJECTS(32, 856, 24, INLINE)},
    {RUNTIME_3_15, SINCE_3_12, .frame_owner = 74, .code_size = 208, .code_first_traceable = 192, .code_executors = 152,
     OBJECTS(32, 864, 24, INLINE)},
    {RUNTIME_3_13, FREE_THREADED, .frame_owner = 70, .code_size = 216, .code_first_traceable = 200,
     OBJECTS(40, 872, 8, INLINE)},
    {RUNTIME_3_14, FREE_THREADED_SINCE_3_14, OBJECTS(48, 872, 8, INLINE)},
    {RUNTIME_3_15, FREE_THREADED_SINCE_3_14, OBJECTS(48, 880, 8, INLINE)},
};
// clang-format on

const struct python_layout *python_layout_find(unsigned minor, bool is_free_threaded)
{
    for (size_t index = 0; index < sizeof layouts / sizeof *layouts; index++)
        if (layouts[index].minor == minor && layouts[index].is_free_threaded == is_free_threaded)
            return &layouts[index];
    return NULL;
}
