#include "doctor/loader_traits.h"

#include "base/bytes.h"
#include "base/constants.h"
#include "doctor/machine.h"

enum { MAX_LOADER_BYTES = 1 << 22 };

/* Versions of glibc 2. */
enum { FIRST_WITHOUT_LEGACY_FOLDERS = 37, FIRST_WITH_FIXED_STACK = 41 };

/* Reads the segments that are not writable, and puts a NUL after them. */
static void read_constant_segments(const struct code_image *image, struct buffer *bytes)
{
    VECTOR_EACH (segment, &image->segments) {
        size_t size = MIN(segment->p_filesz, MAX_LOADER_BYTES - bytes->count);

        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W) || !size)
            continue;
        VECTOR_RESERVE(bytes, bytes->count + size);
        bytes->count += code_image_read(image, segment->p_vaddr, bytes->items + bytes->count, size);
    }
    *VECTOR_ADD(bytes) = '\0';
}

static const char *find_text(const struct buffer *bytes, const char *text)
{
    return memmem(bytes->items, bytes->count, text, strlen(text));
}

/* Returns 0 for a loader that is too old to have the option --version. */
static unsigned long find_minor_version(const struct buffer *bytes)
{
    static const char opening[] = " release version 2.";
    const char *found = find_text(bytes, opening);

    return found ? strtoul(found + strlen(opening), NULL, DECIMAL) : 0;
}

struct loader_traits loader_traits_read(const struct code_image *image)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    const char *multiarch = machine_native().multiarch;

    read_constant_segments(image, &bytes);
    unsigned long minor = find_minor_version(&bytes);
    return (struct loader_traits){
        .searches_levels = find_text(&bytes, "glibc-hwcaps"),
        .searches_legacy_folders = minor < FIRST_WITHOUT_LEGACY_FOLDERS,
        .has_multiarch_folders = multiarch && find_text(&bytes, multiarch),
        .fixes_stack_at_start = minor >= FIRST_WITH_FIXED_STACK,
        .can_force_stack = find_text(&bytes, "executable stack as tunable requires"),
    };
}
