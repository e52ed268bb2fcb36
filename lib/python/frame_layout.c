/* tests/system/frame_layouts.py checks each version by its headers. */
#include "python/frame_layout.h"

#include <stddef.h>

#define SINCE_3_12                                                                                                     \
    .frame_function = 16, .frame_globals = 24, .frame_names = 40, .frame_object = 48, .frame_object_back = 16,         \
    .frame_object_trace = 32, .frame_object_extras = 48, .generator_weak_list = 16, .generator_exception_link = 48,    \
    .generator_origin = 56, .generator_state = 67, .generator_frame = 72, .code_arguments = 52, .code_stack_size = 64, \
    .code_variables = 72, .code_free_variables = 88
#define SINCE_3_14 SINCE_3_12, .frame_slots = 80, .has_tagged_slots = true, .frame_object_data = 72

// clang-format off
static const struct python_frame_layout layouts[] = {
    {.minor = 10, .interpreter_threads = 8, .thread_size = 280,
     .frame_globals = 48, .frame_names = 56, .frame_slots = 352, .frame_object_back = 24, .frame_object_trace = 72,
     .generator_weak_list = 32, .generator_exception_link = 80, .generator_origin = 88,
     .code_arguments = 16, .code_stack_size = 32},
    {.minor = 11, .interpreter_threads = 16, .thread_size = 360,
     .frame_globals = 8, .frame_names = 24, .frame_object = 40, .frame_slots = 72,
     .frame_object_back = 16, .frame_object_trace = 32, .frame_object_extras = 48, .frame_object_data = 48,
     .generator_weak_list = 24, .generator_exception_link = 56, .generator_origin = 64, .generator_state = 75,
     .generator_frame = 80, .state_cleared = 4,
     .code_arguments = 56, .code_stack_size = 68, .code_variables = 76, .code_free_variables = 92},
    {.minor = 12, SINCE_3_12, .interpreter_threads = 72, .thread_size = 288,
     .frame_slots = 72, .frame_object_data = 48, .state_cleared = 4},
    {.minor = 13, SINCE_3_12, .thread_size = 312,
     .frame_slots = 72, .frame_object_data = 64, .state_cleared = 4},
    {.minor = 14, SINCE_3_14, .thread_size = 832, .state_cleared = 4},
    {.minor = 15, SINCE_3_14, .thread_size = 888,
     .state_running = 4, .state_cleared = 5},
};
// clang-format on

const struct python_frame_layout *python_frame_layout_find(unsigned minor)
{
    size_t index = minor - layouts[0].minor;

    return index < sizeof layouts / sizeof *layouts ? &layouts[index] : NULL;
}
