#include "snapshot/python/numpy_arrays.h"

enum { ARRAY_DATA = 16, ARRAY_RANK = 24, ARRAY_SHAPE = 32, ARRAY_DTYPE = 56, ARRAY_FLAGS = 64, DTYPE_KIND = 24 };
enum { OWNS_DATA = 1 << 2, HAS_REFERENCES = 1, MOST_DIMENSIONS = 64 };

/* A dtype, from its kind on. */
struct dtype {
    char kind;
    char code;
    char byte_order;
    uint8_t flags_in_1;
    int32_t number;
    union {
        struct {
            uint32_t item_size;
            uint32_t alignment; /* never 0, unlike the upper half of the flags that take its place */
        } in_1;
        struct {
            uint64_t flags;
            uint64_t item_size;
        } in_2;
    };
};

static enum numpy_contents contents_of(const struct dtype *dtype)
{
    uint64_t flags = dtype->in_1.alignment ? dtype->flags_in_1 : dtype->in_2.flags;

    if (dtype->kind == 'O')
        return NUMPY_OBJECTS;
    return dtype->kind && strchr("biufcmMSUV", dtype->kind) && !(flags & HAS_REFERENCES) ? NUMPY_DATA : NUMPY_MIXED;
}

struct numpy_array numpy_array_read(const struct python_object *array)
{
    struct memory_source *source = array->python->source;
    uint32_t rank = MIN((uint32_t)python_object_field(array, ARRAY_RANK), MOST_DIMENSIONS);
    struct numpy_array result = {.data = python_object_field(array, ARRAY_DATA),
                                 .owns_data = python_object_field(array, ARRAY_FLAGS) & OWNS_DATA,
                                 .shape = python_object_field(array, ARRAY_SHAPE),
                                 .shape_size = 2ULL * rank * WORD};
    struct dtype dtype;

    if (!result.owns_data)
        return result;
    memory_source_read(source,
                       python_object_field(array, ARRAY_DTYPE) + array->python->layout->header_extra + DTYPE_KIND,
                       &dtype, sizeof dtype);
    result.contents = contents_of(&dtype);
    result.size = dtype.in_1.alignment ? dtype.in_1.item_size : dtype.in_2.item_size;
    for (uint64_t axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(result.size, memory_source_word(source, result.shape + axis * WORD), &result.size))
            result.size = 0;
    return result;
}
