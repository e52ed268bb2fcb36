#include "daemon/ingest/command_line.h"

#include "base/memory.h"
#include "wire/records.h"

char *command_line_format(char *arguments, size_t size)
{
    for (size_t index = 0; index + 1 < size; index++)
        if (!arguments[index])
            arguments[index] = ' ';
    return text_format("%s%s", arguments, size == WIRE_MAX_TEXT ? "..." : "");
}
