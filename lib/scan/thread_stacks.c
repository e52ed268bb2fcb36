#include "scan/thread_stacks.h"

#include <sys/mman.h>

#include "base/constants.h"
#include "base/search.h"
#include "base/sort.h"
#include "base/text.h"
#include "process/proc.h"
#include "scan/blocks.h"

enum {
    WORDS_BEFORE_LINKS = 96, /* the most that a descriptor has */
    WORDS_TO_BOUNDS = 256,   /* how far to look for the stack's bounds, from a descriptor's start or its links */
    SMALLEST_STACK = 1 << 14,
    LARGEST_GUARD = 1 << 20,
    MOST_SEARCHED_DATA = 1 << 16, /* of a mapping that may have the heads of the lists */
    MOST_THREADS = 1 << 20,
    MAX_WALKS = 3, /* of a list that keeps changing */
};

#define LARGEST_STACK (UINT64_C(1) << 40)

/* glibc's lists are circular. In a descriptor the links are followed by the tid, which is positive while it runs. */
struct links {
    uint64_t next;
    uint64_t previous;
};

/* Returns how many words it read. */
static size_t read_words(struct byte_reader memory, uint64_t address, uint64_t *words, size_t count)
{
    return byte_reader_read(memory, address, words, count * WORD) / WORD;
}

/* A descriptor has the stack's start, its size and the size of its guard in a row. Other fields may happen to look like
 * that, but no range that they give ends as close above the descriptor. `words` were read at `address`. */
static bool find_bounds(struct thread_stack *stack, const uint64_t *words, size_t count, uint64_t address)
{
    uint64_t page_size = (uint64_t)getpagesize();

    stack->end = UINT64_MAX;
    for (const uint64_t *word = words; word + 2 < words + count; word++) {
        uint64_t start = word[0];
        uint64_t size = word[1];
        uint64_t guard_size = word[2];

        if (start < page_size || start >= address || size < SMALLEST_STACK || size >= LARGEST_STACK ||
            guard_size >= size || guard_size % page_size || start + size <= address || start + size >= stack->end)
            continue;
        stack->start = start;
        stack->end = start + size;
    }
    return stack->end != UINT64_MAX;
}

/* Adds the stack whose descriptor has its links at `address`, if there is one, and returns the links. */
static struct links add_listed_stack(struct thread_stacks *stacks, struct byte_reader memory, uint64_t address,
                                     bool is_cached)
{
    uint64_t words[WORDS_BEFORE_LINKS + WORDS_TO_BOUNDS] = {0};
    uint64_t first = address - (uint64_t)WORDS_BEFORE_LINKS * WORD;
    size_t count = read_words(memory, first, words, ARRAY_LENGTH(words));
    const uint64_t *links = words + WORDS_BEFORE_LINKS;
    int32_t tid = (int32_t)links[2];
    struct thread_stack stack = {.descriptor = address, .links = address, .has_ended = tid <= 0};

    /* On x86-64 a descriptor begins with its own address. */
    for (size_t index = 0; index < WORDS_BEFORE_LINKS && stack.descriptor == address; index++)
        if (words[index] == first + index * WORD)
            stack.descriptor = words[index];
    stack.is_cached = is_cached && stack.has_ended;
    if (count > WORDS_BEFORE_LINKS && find_bounds(&stack, links, count - WORDS_BEFORE_LINKS, address))
        *VECTOR_ADD(&stacks->list) = stack;
    return (struct links){links[0], links[1]};
}

/* Returns false, and adds nothing for the entry at fault, if the list is broken or changes meanwhile. */
static bool walk_list(struct thread_stacks *stacks, struct byte_reader memory, uint64_t head, bool is_cache)
{
    uint64_t previous = head;
    uint64_t address = 0;

    read_words(memory, head, &address, 1);
    for (size_t length = 0; address != head; length++) {
        size_t known = stacks->list.count;
        struct links links = add_listed_stack(stacks, memory, address, is_cache);

        if (links.previous != previous || length == MOST_THREADS) {
            stacks->list.count = known;
            return false;
        }
        previous = address;
        address = links.next;
    }
    return true;
}

static bool may_hold_descriptor(const struct process_mapping *mapping, const struct process_mapping *home)
{
    return mapping && mapping != home && mapping->protection & PROT_WRITE;
}

/* `words` were read at `address`, in the mapping `home`. A new thread goes to the front of its list, so the first entry
 * may have changed since, and its stack may be newer than `maps`. */
static bool is_list_head(const uint64_t *words, uint64_t address, const struct process_mapping *home,
                         const struct process_maps *maps, struct byte_reader memory)
{
    uint64_t first = words[0];
    uint64_t last = words[1];

    if (first == address && last == address)
        return true;
    if (last % WORD || !may_hold_descriptor(process_maps_find(maps, last), home))
        return false;
    for (int walk = 0; walk < MAX_WALKS; walk++) {
        const struct process_mapping *target = process_maps_find(maps, first);
        uint64_t previous_of_first = 0;
        uint64_t tried = first;

        if (first % WORD || (target && !may_hold_descriptor(target, home)))
            return false;
        if (read_words(memory, first + WORD, &previous_of_first, 1) && previous_of_first == address)
            return true;
        if (!read_words(memory, address, &first, 1) || first == tried)
            return false;
    }
    return false;
}

/* From glibc 2.34 on, the three heads lie in a row in the loader's data, and the cache's is the last. */
static void walk_lists_in(struct thread_stacks *stacks, const struct process_mapping *home,
                          const struct process_maps *maps, struct byte_reader memory)
{
    enum { CACHE_POSITION = 3 };
    size_t count = MIN(home->end - home->start, MOST_SEARCHED_DATA) / WORD;
    AUTO_FREE uint64_t *words = memory_allocate(count, WORD);
    unsigned heads_in_a_row = 0;

    count = read_words(memory, home->start, words, count);
    for (size_t index = 0; index + 1 < count; index++) {
        uint64_t head = home->start + index * WORD;

        if (!is_list_head(words + index, head, home, maps, memory)) {
            heads_in_a_row = 0;
            continue;
        }
        heads_in_a_row++;
        for (int walk = 0; walk < MAX_WALKS && words[index] != head; walk++)
            if (walk_list(stacks, memory, head, heads_in_a_row == CACHE_POSITION))
                break;
        index++;
    }
}

/* Before glibc 2.34 the lists are in libpthread. */
static bool may_have_lists(const struct process_mapping *mapping)
{
    const char *name = basename(mapping->path);

    return mapping->protection & PROT_WRITE && !mapping->shared &&
           (text_starts_with(name, "ld-") || text_starts_with(name, "ld.so") || text_starts_with(name, "ld64.so") ||
            text_starts_with(name, "libpthread"));
}

/* Up to glibc 2.41 a thread's stack has a small mapping below it that cannot be read. So may other memory. */
static bool follows_guard(const struct process_mapping *mapping, const struct process_maps *maps)
{
    if (mapping == maps->mappings.items || mapping->inode || mapping->end - mapping->start < SMALLEST_STACK)
        return false;
    const struct process_mapping *guard = mapping - 1;
    return guard->end == mapping->start && !guard->protection && !guard->inode &&
           guard->end - guard->start <= LARGEST_GUARD;
}

/* A list that was walked twice repeats its stacks, and a program may cut one thread's stack out of another's. */
static void drop_overlaps(struct thread_stacks *stacks)
{
    size_t kept = 0;

    VECTOR_EACH (stack, &stacks->list)
        if (!kept || stack->start >= stacks->list.items[kept - 1].end)
            stacks->list.items[kept++] = *stack;
    stacks->list.count = kept;
}

static bool is_main_stack(const struct process_mapping *mapping)
{
    return strcmp(mapping->path, "[stack]") == 0;
}

void thread_stacks_guess(struct thread_stacks *stacks, const struct process_maps *maps)
{
    VECTOR_EACH (mapping, &maps->mappings)
        if (is_main_stack(mapping) || follows_guard(mapping, maps))
            *VECTOR_ADD(&stacks->list) = (struct thread_stack){.start = mapping->start, .end = mapping->end};
}

void thread_stacks_read(struct thread_stacks *stacks, const struct process_maps *maps, struct byte_reader memory)
{
    VECTOR_EACH (mapping, &maps->mappings) {
        if (is_main_stack(mapping))
            *VECTOR_ADD(&stacks->list) = (struct thread_stack){.start = mapping->start, .end = mapping->end};
        else if (may_have_lists(mapping))
            walk_lists_in(stacks, mapping, maps, memory);
    }
    VECTOR_SORT_BY(&stacks->list, start, SORT_ASCENDING);
    drop_overlaps(stacks);
}

/* The program's arguments and environment stay in use. They lie above what the kernel calls the stack's start. */
void thread_stacks_end_main(struct thread_stacks *stacks, int32_t tid)
{
    enum { START_STACK_FIELD = 28 };
    AUTO_FREE char *line = proc_read(tid, "stat", NULL);
    const char *field = proc_stat_field(line, START_STACK_FIELD);
    uint64_t top = field ? strtoull(field, NULL, DECIMAL) : 0;

    VECTOR_EACH (stack, &stacks->list) {
        if (stack->start <= top && top < stack->end) {
            stack->descriptor = top;
            stack->has_ended = true;
        }
    }
}

const struct thread_stack *thread_stacks_seek(const struct thread_stacks *stacks, uint64_t address)
{
    size_t below = BINARY_SEARCH(index, stacks->list.count, stacks->list.items[index].end <= address);

    return below < stacks->list.count ? &stacks->list.items[below] : NULL;
}

const struct thread_stack *thread_stacks_find(const struct thread_stacks *stacks, uint64_t address)
{
    const struct thread_stack *stack = thread_stacks_seek(stacks, address);

    return stack && stack->start <= address ? stack : NULL;
}

bool thread_stack_read_unlisted(struct thread_stack *stack, struct byte_reader memory, uint64_t self)
{
    uint64_t words[WORDS_TO_BOUNDS];
    size_t count = read_words(memory, self, words, ARRAY_LENGTH(words));

    *stack = (struct thread_stack){.descriptor = self};
    return find_bounds(stack, words, count, self);
}
