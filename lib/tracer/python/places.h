/* From a code object and a position in it to the word that stands for that line in a stack.
 *
 * The word is a hash of the file, the function and the line, so it needs no table that threads share and stays right
 * when code is freed. Each thread tells the daemon what a word means when it first works it out. */
#pragma once

#include "python/line_table.h"
#include "tracer/python/interpreter.h"
#include "tracer/record/thread.h"

enum { PLACE_CACHE_BITS = 12, CODE_CACHE_BITS = 7, KNOWN_PAGES = 512, PYTHON_PAGE = 4096, PLACE_TEXT_SIZE = 4608 };

struct python_place {
    uintptr_t code;
    uintptr_t position;
    uint64_t word; /* 0 if the code is not Python's */
    uint32_t epoch;
    bool is_early; /* the frame is still being set up, and a traceback would not show it */
};

struct python_code {
    uintptr_t code;
    uint32_t epoch;
    int32_t line; /* of the place that was last announced */
    uint64_t word;
    struct python_line_search search;
};

/* One thread's. All zeros is empty. */
struct python_places {
    uint32_t generation;
    bool has_met_jit; /* and has told the daemon */
    uintptr_t known_pages[KNOWN_PAGES];
    struct python_code codes[1 << CODE_CACHE_BITS];
    char text[PLACE_TEXT_SIZE];
    struct python_place cache[1 << PLACE_CACHE_BITS];
};

bool python_probe(struct python_places *places, uintptr_t address, size_t size);

/* A signal handler may allocate while the interpreter is half-way through changing its frames, so no pointer is
 * followed to a page that is not known to be there. */
ALWAYS_INLINE bool python_can_read(struct python_places *places, uintptr_t address, size_t size)
{
    uintptr_t page = address / PYTHON_PAGE;

    return LIKELY(places->known_pages[page % KNOWN_PAGES] == page + 1 && address % PYTHON_PAGE + size <= PYTHON_PAGE) ||
           python_probe(places, address, size);
}

/* What was told to one session means nothing to the next. */
void python_places_begin(struct python_places *places, uint32_t generation);
void python_place_learn(struct python_places *places, struct python_place *place, uintptr_t frame,
                        struct thread *thread);

ALWAYS_INLINE const struct python_place *python_place_find(struct python_places *places, uintptr_t code,
                                                           uintptr_t frame, struct thread *thread)
{
    uintptr_t position = python_word(frame, python.layout.frame_position);
    struct python_place *place = &places->cache[(code + position * 31) * 0x9e3779b97f4a7c15 >> (64 - PLACE_CACHE_BITS)];
    uint32_t epoch = atomic_load_explicit(python_code_epoch(code), memory_order_relaxed);

    if (UNLIKELY(place->code != code || place->position != position || place->epoch != epoch)) {
        *place = (struct python_place){.code = code, .position = position, .epoch = epoch};
        python_place_learn(places, place, frame, thread);
    }
    return place;
}
