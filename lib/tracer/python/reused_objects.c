#include "tracer/python/reused_objects.h"

#include "python/object.h"
#include "tracer/python/interpreter.h"
#include "tracer/python/object_sample.h"
#include "tracer/system/symbols.h"

enum {
    RECENT_SAMPLES = 64,
    MOST_FOLLOWED = 8,
    LARGEST_REUSED = 256,      /* bytes */
    SAMPLES_PER_PERIOD = 1024, /* the heap has grown if its live samples exceed this period's and the last's */
    FULL_LIST_BITS = 5,
    FULL_FOR_SAMPLES = 256, /* a free list is taken to overflow for this long after it was seen to */
};

/* Following slows every allocation, so it is paid for from a budget, the credit. Every sample earns a little, and a
 * heap that grows while objects are being reused earns enough to follow them all. The unit of these constants is one
 * call that looks at the followed objects. */
enum {
    LONGEST_FOLLOWING = 4096,
    SETTLED_AFTER = 256, /* an object that has lived this long is no longer followed */
    CREDIT_PER_SAMPLE = 16,
    CREDIT_FOR_GROWTH = 8 * LONGEST_FOLLOWING,
    MOST_CREDIT = 64 * LONGEST_FOLLOWING,
    CREDIT_KEPT_FOR_DEAD = MOST_CREDIT / 2, /* new samples are followed only with credit above this */
    COST_OF_RECORDING = 32,
};

struct sample {
    const uintptr_t *words; /* NULL if the entry is vacant */
    uint16_t size;
    uint16_t footprint;
    uint16_t calls_left; /* 0 unless it is followed */
    uint16_t calls_alive;
    bool is_object;
    bool is_dead;
    bool was_followed;
};

struct full_list {
    uintptr_t free_list; /* see python_free_list_of */
    uint64_t until_sample;
};

typedef int reference_tracer(void *object, int event, void *data);

static struct {
    _Atomic bool is_wanted;
    const void *_Atomic thread;                   /* in a free-threaded build, the one thread that has called */
    reference_tracer *(*get_tracer)(void **data); /* these two are NULL if the interpreter lacks them */
    int (*set_tracer)(reference_tracer *tracer, void *data);
    uint8_t heap;
    uint64_t sample_count;
    int64_t credit;
    int64_t live_count;
    int64_t most_live[2]; /* the highest `live_count` in this period, and in the last */
    bool has_seen_reuse;  /* since the heap last grew */
    size_t next_recent;
    size_t followed_count;
    struct sample *followed[MOST_FOLLOWED];
    struct sample recent[RECENT_SAMPLES];
    struct full_list full_lists[1 << FULL_LIST_BITS];
} reuse;

void reused_objects_reset(uint8_t heap, bool is_wanted)
{
    bool has_gil = !python.layout.is_free_threaded;

    reuse.get_tracer = has_gil ? symbols_find(python.link_map, "PyRefTracer_GetTracer") : NULL;
    reuse.set_tracer = reuse.get_tracer ? symbols_find(python.link_map, "PyRefTracer_SetTracer") : NULL;
    reuse.heap = heap;
    reuse.thread = NULL;
    reuse.followed_count = 0;
    reuse.credit = CREDIT_KEPT_FOR_DEAD + CREDIT_FOR_GROWTH;
    for (size_t index = 0; index < RECENT_SAMPLES; index++)
        reuse.recent[index] = (struct sample){0};
    reuse.is_wanted = is_wanted;
}

void reused_objects_stop(void)
{
    reuse.is_wanted = false;
}

static bool is_only_thread(void)
{
    const void *self = &object_sample_countdown;
    const void *known = reuse.thread;

    return known == self || (!known && atomic_compare_exchange_strong(&reuse.thread, &known, self));
}

/* The head of the runtime's list of interpreters is the word before the pointer to the main one. */
static bool has_one_interpreter(void)
{
    return python.main[-1] == python.main[0];
}

static bool is_active(void)
{
    if (reuse.is_wanted && (!has_one_interpreter() || (python.layout.is_free_threaded && !is_only_thread())))
        reuse.is_wanted = false;
    return reuse.is_wanted;
}

static uintptr_t free_list_if_dead(const struct sample *sample)
{
    return python_free_list_of(sample->words, sample->size, sample->is_object, python.layout.is_free_threaded);
}

static struct full_list *find_full_list(uintptr_t free_list)
{
    return &reuse.full_lists[python_hash(free_list, FULL_LIST_BITS)];
}

static void stop_following(struct sample *sample)
{
    for (size_t index = 0; sample->calls_left && index < reuse.followed_count; index++) {
        if (reuse.followed[index] == sample) {
            reuse.followed[index] = reuse.followed[--reuse.followed_count];
            break;
        }
    }
    sample->calls_left = 0;
}

static void earn_credit(int64_t credit)
{
    reuse.credit = MIN(reuse.credit + credit, MOST_CREDIT);
}

static void count_sample(void)
{
    earn_credit(CREDIT_PER_SAMPLE);
    reuse.live_count++;
    reuse.sample_count++;
    if (reuse.sample_count % SAMPLES_PER_PERIOD == 0) {
        reuse.most_live[1] = reuse.most_live[0];
        reuse.most_live[0] = reuse.live_count;
    }
    if (reuse.live_count <= reuse.most_live[0])
        return;
    reuse.most_live[0] = reuse.live_count;
    if (reuse.live_count > reuse.most_live[1] && reuse.has_seen_reuse) {
        reuse.has_seen_reuse = false;
        earn_credit(CREDIT_FOR_GROWTH);
    }
}

/* Thousands of other objects may die before a followed one is reused, so deaths do not count against `calls_left`. */
static void note_deaths(void)
{
    reuse.credit--;
    for (size_t index = 0; index < reuse.followed_count; index++)
        if (!reuse.followed[index]->is_dead && free_list_if_dead(reuse.followed[index]))
            reuse.followed[index]->is_dead = true;
}

/* Our PyRefTracer. It removes itself, as only the holder of the GIL may do that. 3.15 then sends a third event. */
static int note_birth_or_death(void *object UNUSED, int event, void *data UNUSED)
{
    enum { BIRTH, DEATH };
    struct call call = CALL_HERE(reuse.heap);

    if (event != BIRTH && event != DEATH)
        return 0;
    if (!is_active() || !reuse.followed_count) {
        if (has_one_interpreter() && !*python.finalizing && reuse.get_tracer(NULL) == note_birth_or_death)
            reuse.set_tracer(NULL, NULL);
    } else if (event == BIRTH) {
        reused_objects_follow(&call);
    } else {
        note_deaths();
    }
    return 0;
}

/* Returns whether the interpreter will report each birth and death. It has one PyRefTracer, which may be taken. */
static bool ask_for_births(void)
{
    reference_tracer *tracer = reuse.set_tracer ? reuse.get_tracer(NULL) : NULL;

    if (!reuse.set_tracer || tracer)
        return tracer == note_birth_or_death;
    return reuse.set_tracer(note_birth_or_death, NULL) == 0;
}

static void start_following(struct sample *sample, bool is_dead)
{
    sample->is_dead = is_dead;
    sample->was_followed = true;
    sample->calls_left = LONGEST_FOLLOWING;
    sample->calls_alive = 0;
    reuse.followed[reuse.followed_count++] = sample;
}

bool reused_objects_add(const void *block, size_t size, size_t footprint, bool is_object)
{
    if (!is_active())
        return false;
    count_sample();
    if (size < PYTHON_FLOAT_SIZE || size > LARGEST_REUSED || (!is_object && size != PYTHON_KEYS_SIZE))
        return reuse.followed_count;
    struct sample *sample = &reuse.recent[reuse.next_recent++ % RECENT_SAMPLES];
    stop_following(sample);
    *sample = (struct sample){
        .words = block, .size = (uint16_t)size, .footprint = (uint16_t)footprint, .is_object = is_object};
    if (reuse.credit > CREDIT_KEPT_FOR_DEAD && reuse.followed_count < MOST_FOLLOWED && ask_for_births())
        start_following(sample, false);
    return reuse.followed_count;
}

/* Only a full free list matters: if it never overflows, objects are mostly reused by the line that made them. */
static void follow_if_dead(struct sample *sample)
{
    uintptr_t free_list = address_set_has(sample->words) ? free_list_if_dead(sample) : 0;
    const struct full_list *list = find_full_list(free_list);

    if (!free_list || list->free_list != free_list || list->until_sample < reuse.sample_count ||
        reuse.followed_count == MOST_FOLLOWED)
        return;
    ask_for_births();
    start_following(sample, true);
}

bool reused_objects_remove(const void *block)
{
    if (!is_active())
        return false;
    uintptr_t free_list = 0;
    reuse.live_count--;
    for (struct sample *sample = reuse.recent; sample < reuse.recent + RECENT_SAMPLES; sample++) {
        if (sample->words != block)
            continue;
        free_list = free_list_if_dead(sample);
        stop_following(sample);
        sample->words = NULL;
    }
    if (!free_list)
        return reuse.followed_count;
    *find_full_list(free_list) = (struct full_list){free_list, reuse.sample_count + FULL_FOR_SAMPLES};
    for (struct sample *sample = reuse.recent; reuse.credit > 0 && sample < reuse.recent + RECENT_SAMPLES; sample++)
        if (sample->words && !sample->calls_left && !(sample->was_followed && sample->is_dead))
            follow_if_dead(sample);
    return reuse.followed_count;
}

static void follow(struct sample *sample, struct call *call)
{
    bool is_dead = free_list_if_dead(sample);

    if (sample->is_dead && !is_dead) {
        object_sample_release(call, WIRE_FREE, sample->words);
        object_sample_record(call, (void *)sample->words, sample->footprint);
        reuse.has_seen_reuse = true;
        reuse.credit -= COST_OF_RECORDING;
    }
    sample->is_dead = is_dead;
    sample->calls_alive = is_dead ? 0 : sample->calls_alive + 1;
    /* While recording is paused, the object has just left the sample, and its free will not be seen. */
    bool is_gone = !address_set_has(sample->words);
    if (is_gone || sample->calls_left == 1 || sample->calls_alive == SETTLED_AFTER || reuse.credit <= -MOST_CREDIT)
        stop_following(sample);
    else
        sample->calls_left--;
    if (is_gone)
        sample->words = NULL;
}

bool reused_objects_follow(struct call *call)
{
    if (!is_active())
        return false;
    if (reuse.followed_count)
        reuse.credit--;
    for (size_t left = reuse.followed_count; left; left--)
        follow(reuse.followed[left - 1], call);
    return reuse.followed_count;
}
