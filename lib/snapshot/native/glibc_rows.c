#include "snapshot/native/glibc_rows.h"

enum {
    CONVINCING_CHUNKS = 32,
    MOST_PROBES = 1 << 21, /* data that looks like headers must not make the search slow */
};

enum chunk_state { CHUNK_BROKEN, CHUNK_IN_USE, CHUNK_FREE, CHUNK_LAST };

/* A position in a row. */
struct row {
    struct memory_source *source;
    struct row_space space;
    uint64_t top_end;
    uint64_t chunk;
    struct glibc_header header;
};

static void move_to(struct row *row, uint64_t chunk)
{
    row->chunk = chunk;
    row->header = glibc_header_read(row->source, chunk);
}

static struct row row_at_start(struct memory_source *source, struct row_space space)
{
    struct row row = {source, space, glibc_arena_top_end(space.arena, source), 0, {0, 0}};

    move_to(&row, space.start);
    return row;
}

static bool is_plausible(const struct row *row, uint64_t chunk, struct glibc_header header)
{
    uint64_t forbidden = GLIBC_MAPPED_ALONE | (row->space.is_main ? GLIBC_IN_THREAD_ARENA : 0);
    uint64_t size = glibc_header_size(header);

    if (!size || size % GLIBC_CHUNK_HEADER || header.size_and_flags & forbidden || chunk >= row->space.end)
        return false;
    /* The arena may have grown since its space was measured. */
    return size <= row->space.end - chunk || (chunk < row->top_end && size <= row->top_end - chunk);
}

/* Returns where the row ends if this chunk is its top or its first fencepost, or else 0. A main arena has two or three
 * fenceposts, each only a header, before a page boundary. A thread's heap ends with a header that has no size. */
static uint64_t find_row_end(const struct row *row)
{
    uint64_t size = glibc_header_size(row->header);
    uint64_t next = row->chunk + size;

    if (next == row->top_end || next == row->space.end)
        return row->header.size_and_flags & GLIBC_PREVIOUS_IN_USE || size == GLIBC_CHUNK_HEADER ? next : 0;
    if (!row->space.is_main)
        return next == row->space.end - GLIBC_CHUNK_HEADER ? row->space.end : 0;
    if (size != GLIBC_CHUNK_HEADER)
        return 0;
    uint64_t end = roundup(next, row->source->page_size);
    uint64_t last_size = glibc_header_size(glibc_header_read(row->source, end - GLIBC_CHUNK_HEADER));
    return end > next && end - next <= GLIBC_SMALLEST_CHUNK && last_size == GLIBC_CHUNK_HEADER ? end : 0;
}

/* Judges the chunk by its own header and the next, and moves past it unless it is broken. */
static enum chunk_state step(struct row *row)
{
    if (!is_plausible(row, row->chunk, row->header))
        return CHUNK_BROKEN;
    uint64_t row_end = find_row_end(row);
    if (row_end) {
        row->chunk = MIN(row_end, row->space.end);
        return CHUNK_LAST;
    }
    uint64_t size = glibc_header_size(row->header);
    uint64_t flags = row->header.size_and_flags;
    struct glibc_header next = glibc_header_read(row->source, row->chunk + size);
    bool is_in_use = next.size_and_flags & GLIBC_PREVIOUS_IN_USE;

    if (size < GLIBC_SMALLEST_CHUNK || !is_plausible(row, row->chunk + size, next))
        return CHUNK_BROKEN;
    if (is_in_use && !row->space.is_main && !(flags & GLIBC_IN_THREAD_ARENA))
        return CHUNK_BROKEN;
    /* Free chunks are merged, so two are never neighbours. */
    if (!is_in_use && (next.previous_size != size || !(flags & GLIBC_PREVIOUS_IN_USE)))
        return CHUNK_BROKEN;
    row->chunk += size;
    row->header = next;
    return is_in_use ? CHUNK_IN_USE : CHUNK_FREE;
}

/* Tries the same chunk once more, as the process is now. */
static enum chunk_state step_with_retry(struct row *row)
{
    enum chunk_state state = step(row);

    if (state != CHUNK_BROKEN || row->source->is_still)
        return state;
    memory_source_forget(row->source);
    row->top_end = glibc_arena_top_end(row->space.arena, row->source);
    move_to(row, row->chunk);
    return step(row);
}

/* Visits chunks until the row ends or breaks off, and returns whether it ended. */
static bool walk_row(struct row_walker *walker, struct row *row)
{
    uint64_t start = row->chunk;
    enum chunk_state state = CHUNK_FREE;

    while (state != CHUNK_BROKEN && state != CHUNK_LAST) {
        uint64_t chunk = row->chunk;

        state = step_with_retry(row);
        if (state == CHUNK_IN_USE)
            walker->visit_chunk(walker->context, chunk, row->chunk - chunk,
                                row->space.begins_arena && chunk == row->space.start);
    }
    walker->visit_range(walker->context, start, row->chunk);
    return state == CHUNK_LAST;
}

static bool is_convincing(struct row_walker *walker, struct row row, uint64_t chunk)
{
    move_to(&row, chunk);
    for (int count = 0; count < CONVINCING_CHUNKS; count++) {
        /* An array that is filled with one odd number would pass for any number of chunks. */
        bool is_filled = row.header.previous_size == row.header.size_and_flags && row.header.previous_size % 2;
        enum chunk_state state = is_filled ? CHUNK_BROKEN : step(&row);

        walker->probes++;
        if (state == CHUNK_BROKEN)
            return false;
        /* Data seldom has a size twice, as a free chunk has. A busy heap would change before a longer trial ended. */
        if (state == CHUNK_FREE && count)
            return true;
        /* Free space is full of the headers of earlier top chunks, which all end where the present one does. */
        if (state == CHUNK_LAST)
            return count || chunk == memory_source_word(row.source, row.space.arena->top_field);
    }
    return true;
}

/* A row begins in memory that is fresh from the kernel. */
static bool may_begin_row(struct glibc_header header)
{
    return !header.previous_size && header.size_and_flags & GLIBC_PREVIOUS_IN_USE;
}

/* Returns the next convincing chunk at or after `address`, or 0. A number in the program's data may happen to lead to a
 * real header, and so pass for a chunk that covers real ones. So a chunk gives way to any that is found inside it. */
static uint64_t find_chunk(struct row_walker *walker, const struct row *row, uint64_t address, bool is_new_row)
{
    uint64_t end = row->space.end;
    uint64_t found = 0;

    for (struct word_run run = {.address = address}; memory_source_next_run(row->source, &run, end);) {
        for (size_t index = 1; index < run.count; index += 2) {
            uint64_t chunk = run.address + (index - 1) * WORD;
            struct glibc_header header = {run.words[index - 1], run.words[index]};

            if (chunk >= end || walker->probes > MOST_PROBES)
                return found;
            if ((!is_new_row || may_begin_row(header)) && is_plausible(row, chunk, header) &&
                is_convincing(walker, *row, chunk)) {
                found = chunk;
                end = MIN(end, chunk + glibc_header_size(header));
            }
        }
    }
    return found;
}

void glibc_rows_walk(struct row_walker *walker, struct row_space space)
{
    struct row row = row_at_start(walker->source, space);

    while (true) {
        bool has_ended = walk_row(walker, &row);
        bool is_between_rows = space.is_main && (has_ended || row.chunk == space.start);

        if (has_ended && (!space.is_main || (row.chunk == row.top_end && !space.arena->is_noncontiguous)))
            return;
        uint64_t chunk = find_chunk(walker, &row, has_ended ? row.chunk : row.chunk + GLIBC_CHUNK_HEADER, has_ended);
        if (!chunk)
            return;
        move_to(&row, chunk);
        /* Nothing leads to the chunk that was found, so it is less sure than those after it, and is passed over. */
        if (!(is_between_rows && may_begin_row(row.header)) && step(&row) == CHUNK_LAST)
            move_to(&row, chunk);
    }
}

uint64_t glibc_rows_measure(struct row_walker *walker, struct row_space space)
{
    struct row row = row_at_start(walker->source, space);

    if (walker->probes > MOST_PROBES || !may_begin_row(row.header))
        return 0;
    for (uint64_t count = 1;; count++) {
        enum chunk_state state = count > CONVINCING_CHUNKS ? step_with_retry(&row) : step(&row);

        /* Any number that leads to the end of the space would pass for a top chunk. */
        if (state == CHUNK_LAST && (count > 1 || row.chunk == row.top_end))
            return row.chunk;
        if (state == CHUNK_BROKEN || state == CHUNK_LAST) {
            walker->probes += count;
            return 0;
        }
    }
}
