#include "snapshot/notes.h"

#include "base/units.h"
#include "snapshot/holders/census.h"

/* Memory that was not read, or has no holder, deserves advice if it is this part of the process. */
enum { NOTABLE_PART = 4, LEAST_UNHELD_BYTES = 4 << 20 };

PRINTF_LIKE(2) static void add_note(struct stored_snapshot *result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *note = text_format_list(format, arguments);
    va_end(arguments);
    AUTO_FREE char *notes = result->row.notes ? text_format("%s\n%s", result->row.notes, note) : text_copy(note);
    result->row.notes = stored_snapshot_keep(result, notes);
}

static uint64_t bytes_with_verdict(const struct python_heap *python, enum heap_verdict verdict)
{
    const struct heap_map *map = python->map;
    uint64_t bytes = 0;

    VECTOR_EACH (block, &map->blocks)
        if (block->verdict == verdict && !block->is_free)
            bytes += census_block_bytes(map, python->source, block);
    return bytes;
}

/* Says why memory may have no holder, in a process that went on running. */
static void note_doubts(struct stored_snapshot *result, const struct shortfalls *shortfalls)
{
    uint64_t unheld = bytes_with_verdict(shortfalls->python, BLOCK_UNCERTAIN);

    if (shortfalls->lacks_hashes)
        add_note(result, "memtrack had no room to check which pages changed, so no block is called lost.");
    else if (!shortfalls->was_held && !bytes_with_verdict(shortfalls->python, BLOCK_LOST))
        add_note(result, "The process could not be paused, so no block is called lost.");
    else if (!shortfalls->python->source->unread_bytes &&
             unheld >= MAX(result->row.anonymous_bytes / NOTABLE_PART, LEAST_UNHELD_BYTES))
        add_note(result,
                 "The %s with no holder may have changed during the read; a snapshot with --stop rules that out.",
                 size_format(unheld).text);
}

static void note_missing_files(struct stored_snapshot *result, const struct memory_source *source)
{
    if (source->missing_file_count == 1)
        add_note(result, "%s is gone or has changed, so types and variables may have no names.", source->missing_file);
    else
        add_note(result, "%zu files are gone or have changed, such as %s, so types and variables may have no names.",
                 source->missing_file_count, source->missing_file);
    if (source->core.program)
        add_note(result,
                 "Read the core file in the image that it came from, or put copies of what it needs beside it.");
}

/* An old leak is just what the kernel swaps out. */
static void note_unread_memory(struct stored_snapshot *result, const struct memory_source *source)
{
    bool is_core = source->core.program;

    add_note(result, "%s is %s and was not read, so sizes may be too low, and no block is called lost.",
             size_format(source->unread_bytes).text, is_core ? "missing" : "swapped out or missing");
    if (!is_core && source->unread_bytes > source->anonymous_bytes / NOTABLE_PART)
        add_note(result, "A core file from gcore would have all of it, but writing one swaps it in.");
}

void notes_add(struct stored_snapshot *result, const struct shortfalls *shortfalls)
{
    const struct memory_source *source = shortfalls->python->source;
    const struct heap_map *map = shortfalls->python->map;

    if (map->is_full)
        add_note(result, "Only the first %s blocks were counted, so the counts are too low.",
                 count_format(map->blocks.count - 1).text);
    if (!shortfalls->has_holders)
        add_note(result,
                 "Finding the holders would take more than the %s of memory that memtrack had room for. Take the "
                 "snapshot from outside the job's memory limit, or from a core file on a larger machine.",
                 size_format(shortfalls->memory_budget).text);
    else if (!source->is_still && !source->is_copy)
        note_doubts(result, shortfalls);
    if (source->missing_file)
        note_missing_files(result, source);
    /* Python's version is read from its file, if a core file lacks that page. */
    if (python_heap_is_unreadable(shortfalls->python) && !(source->missing_file && source->core.program))
        add_note(
            result,
            "Its version or build of Python is not known to memtrack, so Python's objects have no types or names.");
    if (source->unread_bytes)
        note_unread_memory(result, source);
}
