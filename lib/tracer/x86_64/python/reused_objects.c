#include "tracer/x86_64/python/reused_objects.h"

#include "tracer/x86_64/python/interpreter.h"
#include "tracer/x86_64/python/object_sample.h"

enum {
    RECENT_SAMPLES = 64,
    MOST_FOLLOWED = 8,
    FULL_LIST_BITS = 5,
    FULL_FOR_SAMPLES = 256, /* a free list is taken to overflow for this long after it was seen to */
};

/* These count allocations. Following slows each of them, so it runs on credit. Every sample earns a little, and a
 * reused object that lives on, as a leaked one does, earns enough to follow the next. */
enum {
    LONGEST_FOLLOWING = 4096,
    SETTLED_AFTER = 256, /* an object that has lived this long is no longer followed */
    CREDIT_PER_SAMPLE = 32,
    CREDIT_PER_SURVIVOR = 2 * LONGEST_FOLLOWING,
    MOST_CREDIT = 8 * LONGEST_FOLLOWING,
    COST_OF_RECORDING = 128,
};

/* Sizes in bytes, and places in words. */
enum {
    FLOAT_SIZE = 24,
    LARGEST_NUMBER = 32,
    COLLECTED_COUNT = 2, /* an object that the collector knows comes after two links */
    COLLECTED_TYPE = 3,
    KEYS_SIZE = 120, /* the smallest table of a dict's keys, which has a free list of its own */
    KEYS_LOG2_SLOTS = 3,
    KEYS_SIZE_IN_3_10 = 168,
};

struct sample {
    const uintptr_t *words; /* NULL if the entry is vacant */
    uint16_t size;
    uint16_t calls_left; /* 0 unless it is followed */
    uint16_t calls_alive;
    bool is_object;
    bool is_dead;
    bool was_followed;
    bool was_reused;
};

struct full_list {
    uintptr_t kind;
    uint64_t until_sample;
};

static struct {
    _Atomic bool is_wanted;
    uint64_t sample_count;
    int64_t credit;
    size_t followed_count;
    struct sample *followed[MOST_FOLLOWED];
    struct sample recent[RECENT_SAMPLES];
    struct full_list full_lists[1 << FULL_LIST_BITS];
} watch;

void reused_objects_reset(bool is_wanted)
{
    watch.followed_count = 0;
    watch.credit = MOST_CREDIT;
    for (size_t index = 0; index < RECENT_SAMPLES; index++)
        watch.recent[index] = (struct sample){0};
    watch.is_wanted = is_wanted;
}

void reused_objects_stop(void)
{
    watch.is_wanted = false;
}

/* The runtime has the head of its list of interpreters just before the main one. */
static bool is_watching(void)
{
    if (watch.is_wanted && python.main[-1] != python.main[0])
        watch.is_wanted = false;
    return watch.is_wanted;
}

/* A dead object's count of references is 0. From 3.14, a pointer to the next on its list takes the count's place. */
static bool is_dead_count(uintptr_t word)
{
    enum { COUNT_BITS = 32, ADDRESS_BITS = 47 };

    return !word || (word >> COUNT_BITS && !(word >> ADDRESS_BITS));
}

static bool is_table_of_keys(const struct sample *sample)
{
    return (sample->size == KEYS_SIZE && (uint8_t)sample->words[1] == KEYS_LOG2_SLOTS) ||
           (sample->size == KEYS_SIZE_IN_3_10 && sample->words[1] == 1 << KEYS_LOG2_SLOTS);
}

/* Returns 0 while it is alive, and otherwise a number that is the same for all that would share a free list. */
static uintptr_t find_kind_if_dead(const struct sample *sample)
{
    const uintptr_t *words = sample->words;

    if (sample->size <= LARGEST_NUMBER || is_table_of_keys(sample))
        return is_dead_count(words[0]) ? sample->size : 0;
    if (!sample->is_object || words[0] || !is_dead_count(words[COLLECTED_COUNT]))
        return 0;
    return words[COLLECTED_TYPE] + sample->size;
}

static struct full_list *find_list(uintptr_t kind)
{
    return &watch.full_lists[kind * 0x9e3779b97f4a7c15 >> (64 - FULL_LIST_BITS)];
}

static void stop_following(struct sample *sample)
{
    for (size_t index = 0; sample->calls_left && index < watch.followed_count; index++) {
        if (watch.followed[index] == sample) {
            watch.followed[index] = watch.followed[--watch.followed_count];
            break;
        }
    }
    sample->calls_left = 0;
}

static void earn(int64_t credit)
{
    watch.credit = watch.credit + credit < MOST_CREDIT ? watch.credit + credit : MOST_CREDIT;
}

void reused_objects_add(const void *block, size_t size, bool is_object)
{
    if (!is_watching())
        return;
    earn(CREDIT_PER_SAMPLE);
    if (size < FLOAT_SIZE || (!is_object && size != KEYS_SIZE))
        return;
    struct sample *oldest = &watch.recent[watch.sample_count++ % RECENT_SAMPLES];
    if (oldest->words && oldest->was_reused && !oldest->is_dead)
        earn(CREDIT_PER_SURVIVOR);
    stop_following(oldest);
    *oldest = (struct sample){.words = block, .size = (uint16_t)size, .is_object = is_object};
}

/* Where a free list never overflows, its objects are mostly reused by the line that made them. */
static void follow_if_dead(struct sample *sample)
{
    uintptr_t kind = address_set_has(sample->words) ? find_kind_if_dead(sample) : 0;
    const struct full_list *list = find_list(kind);

    if (!kind || list->kind != kind || list->until_sample < watch.sample_count || watch.followed_count == MOST_FOLLOWED)
        return;
    sample->is_dead = true;
    sample->was_followed = true;
    sample->calls_left = LONGEST_FOLLOWING;
    watch.followed[watch.followed_count++] = sample;
}

bool reused_objects_remove(const void *block)
{
    if (!is_watching())
        return false;
    uintptr_t kind = 0;
    for (struct sample *sample = watch.recent; sample < watch.recent + RECENT_SAMPLES; sample++) {
        if (sample->words != block)
            continue;
        kind = find_kind_if_dead(sample);
        stop_following(sample);
        sample->words = NULL;
    }
    if (!kind)
        return watch.followed_count;
    *find_list(kind) = (struct full_list){kind, watch.sample_count + FULL_FOR_SAMPLES};
    for (struct sample *sample = watch.recent; watch.credit > 0 && sample < watch.recent + RECENT_SAMPLES; sample++)
        if (sample->words && !sample->calls_left && !(sample->was_followed && sample->is_dead))
            follow_if_dead(sample);
    return watch.followed_count;
}

static void follow(struct sample *sample, struct call *call)
{
    bool is_dead = find_kind_if_dead(sample);

    if (sample->is_dead && !is_dead) {
        object_sample_forget(call, sample->words);
        object_sample_record(call, (void *)sample->words, object_sample_footprint(sample->size, false));
        sample->was_reused = true;
        watch.credit -= COST_OF_RECORDING;
    }
    sample->is_dead = is_dead;
    sample->calls_alive = is_dead ? 0 : sample->calls_alive + 1;
    /* While recording is paused, the object has just left the sample, and its free will not be seen. */
    bool is_gone = !address_set_has(sample->words);
    if (is_gone || sample->calls_left == 1 || sample->calls_alive == SETTLED_AFTER || watch.credit <= 0)
        stop_following(sample);
    else
        sample->calls_left--;
    if (is_gone)
        sample->words = NULL;
}

bool reused_objects_follow(struct call *call)
{
    if (!is_watching())
        return false;
    watch.credit--;
    for (size_t index = watch.followed_count; index--;)
        follow(watch.followed[index], call);
    return watch.followed_count;
}
