/* What a daemon that adds to a recording has to know of what is already in it. All zeros stands for a new file. */
#pragma once

#include "base/interner.h"

struct append_state {
    int64_t started_unix_ms;
    int64_t duration_ms;
    bool finished;
    /* The last ids in use. */
    uint32_t processes;
    uint32_t addresses;
    uint32_t strings;
    uint32_t stacks;
    struct interner binaries; /* each binary's identity, interned under the binary's id */
};
