#include "daemon/decode/command_line.h"

#include <stdbool.h>

#include "base/memory.h"
#include "base/secrets.h"
#include "wire/records.h"

char *command_line_format(const char *arguments, size_t size)
{
    bool ends_with_nul = size && !arguments[size - 1];
    AUTO_FREE char *line = secrets_hide(arguments, size - ends_with_nul);

    return text_format("%s%s", line, size == WIRE_MAX_TEXT ? "..." : "");
}
