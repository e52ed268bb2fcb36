/* Decodes notes: the rare records that describe the process, and not a call to an allocator. */
#pragma once

#include "daemon/accounts/heap_errors.h"
#include "daemon/decode/launches.h"
#include "daemon/decode/patcher.h"

/* What a decoder is connected to. All of these outlast it. */
struct decoder_links {
    struct traced_process *process;
    struct accounts *accounts;
    struct heap_errors *errors;
    struct batch *rows;
    struct source *source; /* it takes the replies to the process's requests */
    struct planner *planner;
    struct launches *launches;
};

struct note_decoder {
    struct decoder_links to;
    struct patcher patcher;
    uint32_t early_counter_sets; /* how many counter sets there were while the process had few threads */
    uint64_t events_at_mark;     /* how many events there were at its latest mark */
};

/* `body` is what follows the stamp. Returns false if the record makes no sense. */
bool notes_decode(struct note_decoder *notes, struct ring *ring, union wire_header header, struct cursor body);
