#include "tracer/system/strings.h"

#include <string.h>

#include "tracer/cpu.h"

/* A compiler that recognises one of these loops would replace it with a call to the very function that it is in. */
#define KEEP_LOOP(variable) __asm__("" : "+r"(variable))

typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));

static void copy_upwards(char *to, const char *from, size_t size)
{
    size_t done = 0;

#ifdef CPU_LONG_RUN
    if (size >= CPU_LONG_RUN) {
        cpu_copy_upwards(to, from, size);
        return;
    }
#endif
    for (; done + sizeof(uint64_t) <= size; done += sizeof(uint64_t)) {
        KEEP_LOOP(done);
        *(unaligned_word *)(to + done) = *(const unaligned_word *)(from + done);
    }
    for (; done < size; done++) {
        KEEP_LOOP(done);
        to[done] = from[done];
    }
}

static void copy_downwards(char *to, const char *from, size_t size)
{
    for (; size >= sizeof(uint64_t); size -= sizeof(uint64_t)) {
        KEEP_LOOP(size);
        *(unaligned_word *)(to + size - sizeof(uint64_t)) = *(const unaligned_word *)(from + size - sizeof(uint64_t));
    }
    for (; size; size--) {
        KEEP_LOOP(size);
        to[size - 1] = from[size - 1];
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's own names for them are reserved */

void *memcpy(void *to, const void *from, size_t size)
{
    copy_upwards(to, from, size);
    return to;
}

void *mempcpy(void *to, const void *from, size_t size)
{
    copy_upwards(to, from, size);
    return (char *)to + size;
}

void *memmove(void *to, const void *from, size_t size)
{
    if ((uintptr_t)to - (uintptr_t)from >= size)
        copy_upwards(to, from, size);
    else
        copy_downwards(to, from, size);
    return to;
}

void *memset(void *start, int byte, size_t size)
{
    char *bytes = start;
    size_t done = 0;

#ifdef CPU_LONG_RUN
    if (size >= CPU_LONG_RUN) {
        cpu_fill(start, byte, size);
        return start;
    }
#endif
    for (; done + sizeof(uint64_t) <= size; done += sizeof(uint64_t)) {
        KEEP_LOOP(done);
        *(unaligned_word *)(bytes + done) = (uint8_t)byte * (UINT64_MAX / UINT8_MAX);
    }
    for (; done < size; done++) {
        KEEP_LOOP(done);
        bytes[done] = (char)byte;
    }
    return start;
}

int memcmp(const void *one, const void *other, size_t size)
{
    const uint8_t *left = one;
    const uint8_t *right = other;
    size_t same = 0;

    while (same + sizeof(uint64_t) <= size &&
           *(const unaligned_word *)(left + same) == *(const unaligned_word *)(right + same))
        same += sizeof(uint64_t);
    while (same < size && left[same] == right[same])
        same++;
    return same < size ? left[same] - right[same] : 0;
}

size_t strnlen(const char *text, size_t limit)
{
    size_t length = 0;

    for (; length < limit && text[length]; length++)
        KEEP_LOOP(length);
    return length;
}

size_t strlen(const char *text)
{
    return strnlen(text, PTRDIFF_MAX);
}

int strncmp(const char *one, const char *other, size_t limit)
{
    for (size_t index = 0; index < limit; index++)
        if (one[index] != other[index] || !one[index])
            return (uint8_t)one[index] - (uint8_t)other[index];
    return 0;
}

int strcmp(const char *one, const char *other)
{
    return strncmp(one, other, PTRDIFF_MAX);
}

char *stpcpy(char *to, const char *from)
{
    size_t length = strlen(from);

    copy_upwards(to, from, length + 1);
    return to + length;
}

/* The compiler turns a call of stpcpy whose result is not used into a call of strcpy. */
char *strcpy(char *to, const char *from)
{
    copy_upwards(to, from, strlen(from) + 1);
    return to;
}

char *(strchr)(const char *text, int character)
{
    for (; *text != (char)character; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

size_t strcspn(const char *text, const char *stops)
{
    size_t length = 0;

    while (!strchr(stops, text[length]))
        length++;
    return length;
}

char *(strstr)(const char *text, const char *part)
{
    for (size_t length = strlen(part); strncmp(text, part, length) != 0; text++)
        if (!*text)
            return NULL;
    return (char *)text;
}

char *basename(const char *path)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(path, '/'))
        path = slash + 1;
    return (char *)path;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

// clang-format off
#define FUNCTIONS(X) \
    X(memcpy) X(mempcpy) X(memmove) X(memset) X(memcmp) X(strnlen) X(strlen) X(strncmp) X(strcmp) X(stpcpy) X(strcpy) \
    X(strchr) X(strcspn) X(strstr) X(basename)
// clang-format on

/* The compiler ignores an attribute for the visibility of a function that it has built in. */
#define HIDE(name) ".hidden " #name "\n"
__asm__(FUNCTIONS(HIDE));

void *strings_find_function(const char *name)
{
#define ENTRY(function) {#function, function},
    static const struct {
        const char *name;
        void *function;
    } functions[] = {FUNCTIONS(ENTRY)};

    for (size_t index = 0; index < ARRAY_LENGTH(functions); index++)
        if (strcmp(functions[index].name, name) == 0)
            return functions[index].function;
    return NULL;
}

char *strings_put_number(char *text, uint64_t number)
{
    uint64_t scale = 1;

    while (number / scale >= 10)
        scale *= 10;
    for (; scale; scale /= 10)
        *text++ = (char)('0' + number / scale % 10);
    return text;
}
