/* Misuses the heap in the way that the variable MISUSE names, or else uses it well. */
#include <malloc.h>

#include "../scenario.h"

enum { SIZE = 100, MORE_THAN_QUARANTINE = 20000 };

static NOINLINE char *make()
{
    return (char *)keep(malloc(SIZE)); /* @made */
}

static NOINLINE void release(void *block)
{
    free(keep(block)); /* @released */
    stay_on_stack();
}

static void write_at(char *block, long offset)
{
    ((volatile char *)keep(block))[offset] = 1;
}

static void use_well()
{
    for (size_t alignment = sizeof(void *); alignment <= 1 << 16; alignment *= 2) {
        void *blocks[] = {aligned_alloc(alignment, alignment), memalign(alignment, SIZE), NULL};

        CHECK(posix_memalign(&blocks[2], alignment, 1) == 0);
        for (void *block : blocks) {
            CHECK((uintptr_t)block % alignment == 0 && malloc_usable_size(block) > 0);
            memset(block, 1, malloc_usable_size(block));
            free(block);
        }
    }
    char *text = strdup("kept");
    for (size_t size = SIZE; size < 1 << 26; size *= 3) {
        text = (char *)keep(realloc(text, size));
        CHECK(is(text, "kept") && malloc_usable_size(text) >= size);
    }
    CHECK(!realloc(text, opaque(SIZE_MAX)) && errno == ENOMEM && !calloc(opaque(SIZE_MAX / 2), 3));
    free(text);
    CHURN(MORE_THAN_QUARANTINE, SIZE);
    char *zeroed = (char *)calloc(1, SIZE);
    CHECK(!zeroed[0] && memcmp(zeroed, zeroed + 1, SIZE - 1) == 0);
    free(zeroed);
    free(keep(pvalloc(1)));
    delete (int *)keep(new int);
    delete[](int *) keep(new int[SIZE]);
}

static void mismatch()
{
    free(keep(new int));                 /* @new-free */
    delete (int *)keep(new int[SIZE]);   /* @array-delete */
    delete[](char *) keep(malloc(SIZE)); /* @malloc-array */
    stay_on_stack();
}

void plugin_run()
{
    const char *named = getenv("MISUSE");
    const char *how = named ? named : "";
    char *block = make();

    if (is(how, "double_free") || is(how, "realloc_freed")) {
        release(block);
        if (is(how, "double_free"))
            free(keep(block)); /* @again */
        else
            keep(realloc(keep(block), 1)); /* @reallocated */
    } else if (is(how, "invalid_free")) {
        release(block + sizeof(long));
    } else if (is(how, "overflow") || is(how, "underflow") || is(how, "far_underflow")) {
        REPEAT(LEAKS)
        {
            write_at(block = make(), is(how, "overflow") ? SIZE : is(how, "underflow") ? -1 : -32);
            release(block);
        }
    } else if (is(how, "overflow_never_freed")) {
        write_at(block, SIZE + 3);
    } else if (is(how, "write_after_free") || is(how, "write_long_before_exit")) {
        release(block);
        write_at(block, SIZE / 2);
        CHURN(is(how, "write_after_free") ? 0 : MORE_THAN_QUARANTINE, SIZE); /* @evicting */
    } else if (is(how, "mismatch")) {
        mismatch();
    } else if (is(how, "other_heap")) {
        void *library = open_plugin("libmimalloc.so.2");

        ((void (*)(void *))dlsym(library, "mi_free"))(keep(((void *(*)(size_t))dlsym(library, "mi_malloc"))(SIZE)));
        release(((void *(*)(size_t))dlsym(library, "mi_malloc"))(SIZE)); /* @foreign */
    } else {
        use_well();
    }
    stay_on_stack();
}
