/* What the daemon and its holder say to each other, on a stream that is the holder's standard input.
 *
 * The holder stops the threads, and sends a holder_report followed by that many held_threads. The daemon then sends
 * HOLDER_ALIVE now and then, and HOLDER_DONE at the end. The holder answers that with HOLDER_DONE, which proves that it
 * held the threads all along. It lets them go then, or when the daemon hangs up or falls silent. */
#pragma once

#include "inject/hold.h"

enum { HOLDER_BEAT_MS = 200, HOLDER_SILENCE_MS = 3000 };
enum holder_message { HOLDER_ALIVE = 'a', HOLDER_DONE = 'd' };

struct holder_report {
    bool is_held;
    size_t thread_count;
    struct error error; /* unless it is held */
};
