/* The warnings about one process image. Each text is stored once, and the number of texts is limited. */
#pragma once

#include "base/interner.h"
#include "store/batch.h"

/* Start with `process_id` and `rows`, and zeros. */
struct warnings {
    uint32_t process_id;
    struct batch *rows;
    struct interner texts;
    bool has_lost; /* some warning has said that records are missing */
};

/* `lost` says that records are missing, which makes the recording incomplete. */
void warnings_add(struct warnings *warnings, bool lost, const char *format, ...) PRINTF_LIKE(3);

static inline void warnings_deinit(struct warnings *warnings)
{
    interner_deinit(&warnings->texts);
}
