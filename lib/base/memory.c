#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

void (*memory_on_exhaustion)(void);

void memory_run_out(void)
{
    if (memory_on_exhaustion)
        memory_on_exhaustion();
    fprintf(stderr, "%s: out of memory; free some or raise the limit, then try again\n", program_invocation_short_name);
    _exit(2);
}

static void *require(void *memory)
{
    if (!memory)
        memory_run_out();
    return memory;
}

void *memory_allocate(size_t count, size_t size)
{
    return require(calloc(count ? count : 1, size));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return require(reallocarray(memory, count ? count : 1, size));
}

char *text_copy(const char *text)
{
    return text ? require(strdup(text)) : NULL;
}

char *text_format_list(const char *format, va_list arguments)
{
    char *text = NULL;

    return require(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}
