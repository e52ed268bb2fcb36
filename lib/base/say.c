#include "base/say.h"

#include "base/memory.h"

const char *speaker = "memtrackd";

void say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = text_format_list(format, arguments);
    va_end(arguments);
    terminal_print_line(stderr, "%s: %s", speaker, text);
}
