/* Maps a code object and a position in it to a place: a file, a function and a line.
 *
 * A place's id, which stands for it in a stack, is a hash of those three. So it needs no table that threads share, and
 * stays right when code is freed. Each thread tells the daemon what an id means when it first works it out. */
#pragma once

#include "python/line_table.h"
#include "tracer/python/interpreter.h"

struct thread;

enum { PLACE_CACHE_BITS = 12, CODE_CACHE_BITS = 7, KNOWN_PAGES = 512, PLACE_TEXT_SIZE = 4608 };

struct python_place {
    uintptr_t code;
    uintptr_t position;
    uint64_t id; /* 0 if `code` is not a code object */
    uint32_t epoch;
    bool is_early; /* the frame is still being set up, and a traceback would not show it */
};

struct python_code {
    uintptr_t code;
    uint32_t epoch;
    int32_t line; /* of the place in this code that was last sent, which has the id below */
    uint64_t id;
    struct python_line_search search;
};

/* One thread's caches. All zeros is empty. */
struct python_places {
    uint32_t generation;
    bool has_met_jit;                   /* the daemon has been warned that the JIT is on */
    uintptr_t known_pages[KNOWN_PAGES]; /* each is the number of a readable page, plus one */
    struct python_code codes[1 << CODE_CACHE_BITS];
    char text[PLACE_TEXT_SIZE];
    struct python_place cache[1 << PLACE_CACHE_BITS];
};

bool python_can_read_slowly(struct python_places *places, uintptr_t address, size_t size);

/* A signal handler may allocate while the interpreter is half-way through changing its frames, so no pointer is
 * followed until its page is known to be readable. */
ALWAYS_INLINE bool python_can_read(struct python_places *places, uintptr_t address, size_t size)
{
    uintptr_t page = address / SMALLEST_PAGE;

    return LIKELY(places->known_pages[page % KNOWN_PAGES] == page + 1 &&
                  address % SMALLEST_PAGE + size <= SMALLEST_PAGE) ||
           python_can_read_slowly(places, address, size);
}

/* Empties the caches for a new session, whose daemon knows none of the ids. */
void python_places_begin(struct python_places *places, uint32_t generation);
/* Completes a place that has its code, position and epoch, and tells the daemon of it. */
void python_place_learn(struct python_places *places, struct python_place *place, uintptr_t frame,
                        struct thread *thread);

ALWAYS_INLINE const struct python_place *python_place_find(struct python_places *places, uintptr_t code,
                                                           uintptr_t frame, struct thread *thread)
{
    uintptr_t position = python_word(frame, python.layout.frame_position);
    struct python_place *place = &places->cache[python_hash(code + position * 31, PLACE_CACHE_BITS)];
    uint32_t epoch = atomic_load_explicit(python_code_epoch(code), memory_order_relaxed);

    if (UNLIKELY(place->code != code || place->position != position || place->epoch != epoch)) {
        *place = (struct python_place){.code = code, .position = position, .epoch = epoch};
        python_place_learn(places, place, frame, thread);
    }
    return place;
}
