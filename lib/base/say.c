#include "base/say.h"

#include "base/text.h"

const char *speaker = "memtrackd";

void say(const char *format, ...)
{
    AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);

    terminal_print_line(stderr, "%s: %s", speaker, text);
}
