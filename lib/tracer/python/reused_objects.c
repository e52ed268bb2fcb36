#include "tracer/python/reused_objects.h"

#include "python/object.h"
#include "tracer/python/interpreter.h"
#include "tracer/python/object_sample.h"
#include "tracer/system/symbols.h"

enum {
    RECENT_SAMPLES = 64,
    MOST_FOLLOWED = 8,
    LARGEST_REUSED = 256,      /* bytes */
    SAMPLES_PER_PERIOD = 1024, /* growth is a count of live samples above that of this period and the last */
    FULL_LIST_BITS = 5,
    FULL_FOR_SAMPLES = 256, /* a free list is taken to overflow for this long after it was seen to */
};

/* These count the calls that look at the followed objects. Following slows each call, so it runs on credit. Every
 * sample earns a little. A heap that grows while objects are being reused earns enough to follow them all. */
enum {
    LONGEST_FOLLOWING = 4096,
    SETTLED_AFTER = 256, /* an object that has lived this long is no longer followed */
    CREDIT_PER_SAMPLE = 16,
    CREDIT_FOR_GROWTH = 8 * LONGEST_FOLLOWING,
    MOST_CREDIT = 64 * LONGEST_FOLLOWING,
    KEPT_FOR_DEAD = MOST_CREDIT / 2, /* new samples are followed only with the rest */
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
    uintptr_t kind;
    uint64_t until_sample;
};

typedef int reference_tracer(void *object, int event, void *data);

static struct {
    _Atomic bool is_wanted;
    const void *_Atomic thread;                   /* the only one, in a free-threaded build */
    reference_tracer *(*get_tracer)(void **data); /* these two are NULL where there is no such call */
    int (*set_tracer)(reference_tracer *tracer, void *data);
    uint8_t heap;
    uint64_t sample_count;
    int64_t credit;
    int64_t live_count;
    int64_t most_live[2]; /* in this period, and in the last */
    bool has_seen_reuse;  /* since the heap last grew */
    size_t next_recent;
    size_t followed_count;
    struct sample *followed[MOST_FOLLOWED];
    struct sample recent[RECENT_SAMPLES];
    struct full_list full_lists[1 << FULL_LIST_BITS];
} watch;

void reused_objects_reset(uint8_t heap, bool is_wanted)
{
    bool has_gil = !python.layout.is_free_threaded;

    watch.get_tracer = has_gil ? symbols_find(python.link_map, "PyRefTracer_GetTracer") : NULL;
    watch.set_tracer = watch.get_tracer ? symbols_find(python.link_map, "PyRefTracer_SetTracer") : NULL;
    watch.heap = heap;
    watch.thread = NULL;
    watch.followed_count = 0;
    watch.credit = KEPT_FOR_DEAD + CREDIT_FOR_GROWTH;
    for (size_t index = 0; index < RECENT_SAMPLES; index++)
        watch.recent[index] = (struct sample){0};
    watch.is_wanted = is_wanted;
}

void reused_objects_stop(void)
{
    watch.is_wanted = false;
}

static bool is_only_thread(void)
{
    const void *self = &object_sample_countdown;
    const void *known = watch.thread;

    return known == self || (!known && atomic_compare_exchange_strong(&watch.thread, &known, self));
}

/* The runtime has the head of its list of interpreters just before the main one. */
static bool has_one_interpreter(void)
{
    return python.main[-1] == python.main[0];
}

static bool is_watching(void)
{
    if (watch.is_wanted && (!has_one_interpreter() || (python.layout.is_free_threaded && !is_only_thread())))
        watch.is_wanted = false;
    return watch.is_wanted;
}

static uintptr_t find_kind_if_dead(const struct sample *sample)
{
    return python_free_list_of(sample->words, sample->size, sample->is_object, python.layout.is_free_threaded);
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

static void count_sample(void)
{
    earn(CREDIT_PER_SAMPLE);
    watch.live_count++;
    if (++watch.sample_count % SAMPLES_PER_PERIOD == 0) {
        watch.most_live[1] = watch.most_live[0];
        watch.most_live[0] = watch.live_count;
    }
    if (watch.live_count <= watch.most_live[0])
        return;
    watch.most_live[0] = watch.live_count;
    if (watch.live_count > watch.most_live[1] && watch.has_seen_reuse) {
        watch.has_seen_reuse = false;
        earn(CREDIT_FOR_GROWTH);
    }
}

/* Thousands of deaths may come between that of a followed object and its reuse, so they do not end the following. */
static void note_deaths(void)
{
    watch.credit--;
    for (size_t index = 0; index < watch.followed_count; index++)
        if (!watch.followed[index]->is_dead && find_kind_if_dead(watch.followed[index]))
            watch.followed[index]->is_dead = true;
}

/* It takes itself out, since only the holder of the one GIL may do that. 3.15 then calls it with a third event. */
static int note_birth_or_death(void *object, int event, void *data)
{
    enum { BIRTH, DEATH };
    struct call call = CALL_HERE(watch.heap);

    (void)object;
    (void)data;
    if (event != BIRTH && event != DEATH)
        return 0;
    if (!is_watching() || !watch.followed_count) {
        if (has_one_interpreter() && !*python.finalizing && watch.get_tracer(NULL) == note_birth_or_death)
            watch.set_tracer(NULL, NULL);
    } else if (event == BIRTH) {
        reused_objects_follow(&call);
    } else {
        note_deaths();
    }
    return 0;
}

/* Returns whether the interpreter will report each birth and death. There is one such tracer, which may be taken. */
static bool ask_for_births(void)
{
    reference_tracer *tracer = watch.set_tracer ? watch.get_tracer(NULL) : NULL;

    if (!watch.set_tracer || tracer)
        return tracer == note_birth_or_death;
    return watch.set_tracer(note_birth_or_death, NULL) == 0;
}

static void start_following(struct sample *sample, bool is_dead)
{
    sample->is_dead = is_dead;
    sample->was_followed = true;
    sample->calls_left = LONGEST_FOLLOWING;
    sample->calls_alive = 0;
    watch.followed[watch.followed_count++] = sample;
}

bool reused_objects_add(const void *block, size_t size, size_t footprint, bool is_object)
{
    if (!is_watching())
        return false;
    count_sample();
    if (size < PYTHON_FLOAT_SIZE || size > LARGEST_REUSED || (!is_object && size != PYTHON_KEYS_SIZE))
        return watch.followed_count;
    struct sample *sample = &watch.recent[watch.next_recent++ % RECENT_SAMPLES];
    stop_following(sample);
    *sample = (struct sample){
        .words = block, .size = (uint16_t)size, .footprint = (uint16_t)footprint, .is_object = is_object};
    if (watch.credit > KEPT_FOR_DEAD && watch.followed_count < MOST_FOLLOWED && ask_for_births())
        start_following(sample, false);
    return watch.followed_count;
}

/* Where a free list never overflows, its objects are mostly reused by the line that made them. */
static void follow_if_dead(struct sample *sample)
{
    uintptr_t kind = address_set_has(sample->words) ? find_kind_if_dead(sample) : 0;
    const struct full_list *list = find_list(kind);

    if (!kind || list->kind != kind || list->until_sample < watch.sample_count || watch.followed_count == MOST_FOLLOWED)
        return;
    ask_for_births();
    start_following(sample, true);
}

bool reused_objects_remove(const void *block)
{
    if (!is_watching())
        return false;
    uintptr_t kind = 0;
    watch.live_count--;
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
        object_sample_record(call, (void *)sample->words, sample->footprint);
        watch.has_seen_reuse = true;
        watch.credit -= COST_OF_RECORDING;
    }
    sample->is_dead = is_dead;
    sample->calls_alive = is_dead ? 0 : sample->calls_alive + 1;
    /* While recording is paused, the object has just left the sample, and its free will not be seen. */
    bool is_gone = !address_set_has(sample->words);
    if (is_gone || sample->calls_left == 1 || sample->calls_alive == SETTLED_AFTER || watch.credit <= -MOST_CREDIT)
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
    watch.credit -= watch.followed_count != 0;
    for (size_t index = watch.followed_count; index--;)
        follow(watch.followed[index], call);
    return watch.followed_count;
}
