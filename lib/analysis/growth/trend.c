#include "analysis/growth/trend.h"

#include "base/constants.h"

/* Here and throughout the analysis, a constant X_SHARE = N stands for the fraction 1/N. */
enum {
    LEAST_WORK_MS = 250,             /* less work than this is not judged */
    LEAST_WATCHED_MS = 1000,         /* a running process is not judged for this long after its last import */
    LONGEST_IMPORT_PAUSE_MS = 10000, /* or for this long, if it has done nothing else since */
    LONGEST_ENDING_MS = 5000,        /* a fall this recent may be the tear-down of a process that is ending */
    LEAST_RISES = 4,                 /* a rise has at least this many steps */
    LEAST_LATE_RISES = 6,            /* or this many, if it began late */
    SLOWING = 5,                     /* a rise that has slowed by this factor is levelling off */
    STALL_SHARE = 9,                 /* so is one that has been level for this share of its ticks */
    NEAR_SHARE = 64,                 /* this share of a rise, a swing or a peak is too little to matter */
    LEAST_SHARE = 1000,              /* a rise by less than this share of what is held is noise */
    ONE_STEP_FACTOR = 3,             /* a step of this many times all the others together is a one-off */
    WANDERING_FACTOR = 3,            /* a rise must be this many times the most that was given back */
    MANY_SWINGS = 8,                 /* unless each swing is so short that this many fit in the readings */
    TRICKLE_SHARE = 8,               /* a step under this share of the mean step is a trickle */
    OTHER_WORK_SHARE = 6,            /* a rise has stopped if this share of its work followed it */
    TEAR_DOWN_SHARE = 3,             /* a fall is tear-down if at most this share of the rise's work followed it */
};

const char *const trend_names[TRENDS] = {"growing", "plateau", "plateau", "flat"};

/* The lower envelope of the first `count` readings: at each, the bytes that were never given back afterwards. It only
 * rises. Whatever lies above it for a while and is then freed is a swing. */
struct envelope {
    const struct amount_history *history;
    size_t count;
    uint64_t *kept;
    uint64_t first_kept;
    uint64_t largest_swing;         /* the most that was given back */
    uint64_t largest_lasting_swing; /* the most that was held throughout a period, and later given back */
    uint64_t mean_swing;
    uint64_t mean_kept;
    size_t longest_swing; /* its length, counting only readings that turn over */
};

static void envelope_deinit(struct envelope *envelope)
{
    free(envelope->kept);
}

/* A period's true minimum lies between two bounds. The lower, `least`, is right for blocks that come and go. The upper,
 * `bytes`, is right for memory that moves from block to block, as it does in a realloc. */
enum bound { LOWER_BOUND, UPPER_BOUND };

/* The least that was held just after a reading. A buffer that is replaced by one of the next size class moves to
 * another counter set, so `least` drops for one period although nothing was given back. Such a drop is ignored. */
static uint64_t find_floor(const struct envelope *envelope, enum bound bound, size_t index)
{
    const struct reading *reading = &envelope->history->readings.items[index];

    if (bound == UPPER_BOUND || index + 1 == envelope->count)
        return reading->bytes;
    uint64_t after = index + 2 < envelope->count ? reading[2].least : reading[1].bytes;
    return after >= reading->least ? MIN(MAX(reading[1].least, reading->least), reading->bytes) : reading[1].least;
}

static struct envelope make_envelope(const struct amount_history *history, size_t count, enum bound bound)
{
    struct envelope envelope = {.history = history, .count = count, .kept = memory_allocate(count, sizeof(uint64_t))};
    uint64_t kept = UINT64_MAX;
    size_t swinging = 0;

    for (size_t end = count; end > 0; end--) {
        size_t index = end - 1;
        uint64_t floor = find_floor(&envelope, bound, index);

        kept = MIN(kept, floor);
        envelope.kept[index] = kept;
        envelope.largest_lasting_swing = MAX(envelope.largest_lasting_swing, floor - kept);
        envelope.mean_kept += kept / count;
        envelope.mean_swing += (floor - kept) / count;
        envelope.largest_swing = MAX(envelope.largest_swing, history->readings.items[index].bytes - kept);
    }
    envelope.first_kept = MIN(kept, history->first_bytes);
    for (size_t index = 0; index < count; index++) {
        bool is_up = find_floor(&envelope, bound, index) - envelope.kept[index] > envelope.largest_swing / NEAR_SHARE;

        if (!is_up)
            swinging = 0;
        else if (history->readings.items[index].turns_over)
            swinging++;
        envelope.longest_swing = MAX(envelope.longest_swing, swinging);
    }
    return envelope;
}

/* Returns how many readings can be trusted. The last ones may be a swing that has yet to fall, so they are confirmed
 * only if they rose by twice as much as any swing did. */
static size_t count_confirmed(const struct envelope *envelope)
{
    size_t doubtful = envelope->longest_swing + envelope->longest_swing / 2 + 2;
    size_t count = envelope->count - MIN(doubtful, envelope->count);
    uint64_t confirmed = count ? envelope->kept[count - 1] : envelope->first_kept;

    return envelope->kept[envelope->count - 1] - confirmed >= 2 * envelope->largest_swing ? envelope->count : count;
}

/* Whether the unconfirmed readings are many, and gained less than half of what the earlier pace would give. */
static bool has_levelled_off(const struct envelope *envelope, size_t confirmed)
{
    size_t rest = 0;
    uint64_t gain = envelope->kept[confirmed - 1] - envelope->first_kept;

    for (size_t index = confirmed; index < envelope->count; index++)
        if (envelope->history->readings.items[index].turns_over)
            rest++;
    return rest > envelope->count / STALL_SHARE &&
           envelope->kept[envelope->count - 1] - envelope->kept[confirmed - 1] < gain / confirmed * rest / 2;
}

/* One tick of an amount's own clock. The first tick is the start, and `gain` is the sum of the steps so far. */
struct tick {
    int64_t ms;
    uint64_t gain;
};

typedef VECTOR(struct tick) tick_vector;

/* A reading is a tick if it turns over, or if it rises by `least_step`. One step that dwarfs the rest is left out. */
static tick_vector make_ticks(const struct envelope *envelope, size_t count, uint64_t least_step)
{
    const struct reading *readings = envelope->history->readings.items;
    tick_vector ticks = {0};
    uint64_t kept = envelope->first_kept;
    uint64_t largest = 0;
    size_t largest_tick = 0;

    *VECTOR_ADD(&ticks) = (struct tick){readings->ms, 0};
    for (size_t index = 0; index < count; index++) {
        uint64_t step = envelope->kept[index] - kept;

        kept = envelope->kept[index];
        if (step < least_step && !readings[index].turns_over)
            continue;
        if (step > largest) {
            largest = step;
            largest_tick = ticks.count;
        }
        uint64_t gain = ticks.items[ticks.count - 1].gain + step;
        *VECTOR_ADD(&ticks) = (struct tick){readings[index].ms, gain};
    }
    if (largest / ONE_STEP_FACTOR > ticks.items[ticks.count - 1].gain - largest)
        for (size_t index = largest_tick; index < ticks.count; index++)
            ticks.items[index].gain -= largest;
    return ticks;
}

/* Whether the amount rose in both halves of the ticks after `first`, and was still rising at the last. A cache that
 * finishes filling, followed by the drift of a sampled estimate, would look the same. So the later half must gain more
 * than `noise` by itself. */
static bool is_sustained(const struct tick *first, const struct tick *last, size_t least_rises, uint64_t noise)
{
    const struct tick *middle = first + (last - first) / 2;
    const struct tick *latest_rise = NULL;
    uint64_t earlier = middle->gain - first->gain;
    uint64_t later = last->gain - middle->gain;
    ptrdiff_t longest_gap = 0;
    size_t rises = 0;

    for (const struct tick *tick = first + 1; tick <= last; tick++) {
        if (tick->gain == tick[-1].gain || last->gain - tick[-1].gain < (earlier + later) / NEAR_SHARE)
            continue;
        longest_gap = latest_rise ? MAX(longest_gap, tick - latest_rise) : 0;
        latest_rise = tick;
        rises++;
    }
    return rises >= least_rises && earlier && later >= MAX(earlier / SLOWING, noise) &&
           last - latest_rise <= MAX((last - first) / STALL_SHARE, 2 * longest_gap);
}

/* The ticks over which an amount kept rising. */
struct rise {
    const struct tick *first; /* the tick just before the rise; NULL if there was no rise */
    const struct tick *last;
    const struct tick *steady; /* the tick at which warming up was over */
};

/* Looks for a rise in the last 3/4 of the ticks, since the first quarter may be warming up. Failing that, it looks for
 * one that began late: in the last 3/8, 3/16, and so on.
 *
 * An amount that wanders at random often seems to rise. So a rise must be far more than was ever given back. The
 * exception is a sawtooth with many short swings, whose troughs are a reliable measure. */
static struct rise find_rise(const tick_vector *ticks, uint64_t noise, const struct envelope *envelope)
{
    uint64_t beyond_swings = WANDERING_FACTOR * envelope->largest_lasting_swing;
    bool has_many_swings = envelope->longest_swing <= envelope->count / MANY_SWINGS;
    const struct tick *last = &ticks->items[ticks->count - 1];
    size_t length = ticks->count - 1 - (ticks->count - 1) / 4;
    const struct tick *steady = last - length;
    uint64_t gain = last->gain - steady->gain;

    if (ticks->count > LEAST_RISES && gain >= noise && (gain >= beyond_swings || has_many_swings) &&
        is_sustained(steady, last, LEAST_RISES - 1, envelope->history->noise))
        return (struct rise){last->gain / ONE_STEP_FACTOR <= gain ? ticks->items : steady, last, steady};
    for (length /= 2; length >= LEAST_LATE_RISES; length /= 2) {
        const struct tick *before = last - 2 * length;

        steady = last - length;
        gain = last->gain - steady->gain;
        /* A curve that has nearly levelled off looks steady from close by, so a late rise must have sped up. */
        bool is_new =
            last->gain - before->gain >= 2 * (before->gain - (last - MIN(4 * length, ticks->count - 1))->gain) &&
            gain >= (steady->gain - before->gain) / 2 && before != ticks->items;
        if (gain >= noise && last->gain - before->gain >= beyond_swings && is_new &&
            is_sustained(steady, last, LEAST_LATE_RISES, envelope->history->noise))
            return (struct rise){before, last, steady};
    }
    return (struct rise){0};
}

static double find_share(double part, double whole)
{
    return whole > 0 ? MIN(part / whole, 1) : 1;
}

/* A rise is taken to go on through the unconfirmed readings, for as long as they turn over. */
static int64_t find_end_of_rise(struct rise rise, const struct envelope *envelope)
{
    int64_t ms = rise.last->ms;

    for (size_t index = count_confirmed(envelope); index < envelope->count; index++) {
        const struct reading *reading = &envelope->history->readings.items[index];

        ms = reading->turns_over ? reading->ms : ms;
    }
    return ms;
}

static int64_t find_longest_gap_ms(const struct tick *first, const struct tick *last)
{
    int64_t longest_ms = 0;

    for (const struct tick *tick = first + 1, *latest = first; tick <= last; tick++) {
        if (tick->gain == latest->gain)
            continue;
        longest_ms = MAX(longest_ms, tick->ms - latest->ms);
        latest = tick;
    }
    return longest_ms;
}

/* Whether the rise dies away like that of a filling cache. New keys get ever rarer, so a cache gains far less in each
 * third of the work than in the one before. Its own clock hides that, since the clock slows down too. */
static bool is_saturating(const struct tick *first, const struct tick *last, const struct work_clock *clock,
                          struct pace pace)
{
    enum { THIRDS = 3 };
    struct work whole = work_clock_measure(clock, pace, (struct span){first->ms, last->ms});
    uint64_t gains[THIRDS] = {0};

    for (const struct tick *tick = first + 1; whole.ms > 0 && tick <= last; tick++) {
        double share = work_clock_measure(clock, pace, (struct span){first->ms, tick->ms}).ms / whole.ms;

        gains[MIN((size_t)(share * THIRDS), THIRDS - 1)] += tick->gain - tick[-1].gain;
    }
    return gains[2] && gains[1] >= 2 * gains[2] && gains[0] >= 2 * gains[1] && gains[0] >= 2 * SLOWING * gains[2];
}

/* Measures a rise against the work clock, and sets the trend to growing if it went on for as long as the program
 * worked, up to `end_ms`. Leaves the trend alone if the rise was too short or died away. */
static void time_rise(struct trend *trend, struct rise rise, const struct envelope *envelope,
                      const struct work_clock *clock, int64_t end_ms)
{
    const struct tick *first = rise.first + 1;

    while (first->gain == rise.first->gain)
        first++;
    struct span span = {first->ms, find_end_of_rise(rise, envelope) + 1};
    struct pace pace = work_clock_find_pace(clock, span, envelope->history->is_import);
    struct work during = work_clock_measure(clock, pace, span);
    struct work all = work_clock_measure(clock, pace, clock->span);
    struct work after = work_clock_measure(clock, pace, (struct span){span.end_ms, MAX(end_ms, span.end_ms)});

    if ((all.ms < LEAST_WORK_MS && span_length(span) < LEAST_WORK_MS) || is_saturating(first, rise.last, clock, pace))
        return;
    /* A rise that comes in rare steps may only be between two steps, so a gap like its earlier ones is no stop. */
    double allowed_gap_ms = MIN(2 * (double)find_longest_gap_ms(first, rise.last), during.ms);
    bool has_stopped = after.ms > MAX(during.ms / OTHER_WORK_SHARE, allowed_gap_ms);
    const struct tick *steady = MAX(rise.steady, first);
    double seconds = (double)MAX(rise.last->ms - steady->ms, 1) / MS_PER_SECOND;

    trend->kind = has_stopped ? TREND_GREW : TREND_GROWING;
    trend->bytes_per_second = has_stopped ? 0 : MAX((uint64_t)((double)(rise.last->gain - steady->gain) / seconds), 1);
    trend->gained = rise.last->gain - rise.first->gain;
    trend->from_ms = span.start_ms;
    trend->to_ms = span.end_ms - 1;
    trend->work_share = find_share(during.ms, all.ms);
    trend->calls_per_second = during.calls / (double)span_length(span) * MS_PER_SECOND;
    trend->call_share = find_share(during.calls, all.calls);
}

/* A trickle that follows a rise would make it look levelled off, so a second attempt leaves out the smallest steps. A
 * rise must be larger than `doubt`. */
static struct trend judge_envelope(const struct envelope *envelope, uint64_t doubt, const struct work_clock *clock,
                                   int64_t end_ms)
{
    const struct reading *last = &envelope->history->readings.items[envelope->count - 1];
    size_t count = count_confirmed(envelope);
    uint64_t gain = count ? envelope->kept[count - 1] - envelope->first_kept : 0;
    uint64_t noise = MAX(MAX(envelope->history->noise, doubt), (envelope->first_kept + gain) / LEAST_SHARE);
    uint64_t least_steps[] = {1, gain / envelope->count / TRICKLE_SHARE + 1};
    struct trend trend = {.kind = TREND_FLAT};

    for (size_t attempt = 0; gain >= noise && attempt < ARRAY_LENGTH(least_steps) && !trend_rose(&trend); attempt++) {
        AUTO_FREE_VECTOR tick_vector ticks = make_ticks(envelope, count, least_steps[attempt]);
        struct rise rise = find_rise(&ticks, noise, envelope);

        if (ticks.items[ticks.count - 1].gain >= noise)
            trend.kind = TREND_PLATEAU;
        if (rise.first && !has_levelled_off(envelope, count))
            time_rise(&trend, rise, envelope, clock, end_ms);
    }
    if (!count || !trend_rose(&trend))
        return trend;
    /* The gain of the unconfirmed readings counts too, up to a quarter more than the earlier pace would give. */
    uint64_t expected = trend.gained / count * (envelope->count - count);
    trend.gained += MIN(envelope->kept[envelope->count - 1] - envelope->kept[count - 1], expected + expected / 4);
    trend.bytes = last->bytes;
    trend.held_ms = last->ms;
    return trend;
}

/* The kinds are declared from the most growth to the least. A tie goes to `one`. */
static struct trend choose_stronger(struct trend one, struct trend other)
{
    return other.kind < one.kind ? other : one;
}

/* Judges the first `count` readings, of an amount that was held until `end_ms`. */
static struct trend judge_readings(const struct amount_history *history, size_t count, const struct work_clock *clock,
                                   int64_t end_ms)
{
    CLEANUP(envelope_deinit) struct envelope lower = make_envelope(history, count, LOWER_BOUND);
    CLEANUP(envelope_deinit) struct envelope upper = make_envelope(history, count, UPPER_BOUND);
    /* A bound that wavers at random also rises by chance, but by less than twice what it gives back on average. */
    uint64_t uncertainty = upper.mean_kept - lower.mean_kept;
    struct trend trend = judge_envelope(&lower, MIN(2 * lower.mean_swing, uncertainty), clock, end_ms);

    if (trend_rose(&trend))
        return trend;
    return choose_stronger(trend, judge_envelope(&upper, 2 * upper.mean_swing, clock, end_ms));
}

/* Judges an amount up to the reading `top`, from which it fell for good. */
static struct trend judge_before_fall(const struct amount_history *history, const struct reading *top,
                                      const struct work_clock *clock)
{
    const struct reading *last = &history->readings.items[history->readings.count - 1];
    const struct reading *fall = top;

    if (top->bytes <= history->first_bytes || last->bytes >= top->bytes - top->bytes / NEAR_SHARE)
        return (struct trend){.kind = TREND_FLAT};
    while (fall->bytes > last->bytes + (top->bytes - last->bytes) / 2)
        fall++;
    /* A cache may have turned over long after its highest point, so judge it up to then. The last period that turns
     * over is left out, since the fall may have begun in it. */
    for (const struct reading *later = top + 1; later < fall; later++)
        top = later->turns_over ? later - 1 : top;
    struct trend trend = judge_readings(history, (size_t)(top - history->readings.items) + 1, clock, fall->ms);
    if (!trend_rose(&trend))
        return trend;
    struct pace pace = work_clock_find_pace(clock, (struct span){trend.from_ms, trend.to_ms + 1}, history->is_import);
    struct work before = work_clock_measure(clock, pace, (struct span){trend.from_ms, fall->ms});
    struct work after = work_clock_measure(clock, pace, (struct span){fall->ms + 1, clock->span.end_ms});

    /* The daemon learns of an exit only some time after the tear-down, so a recent fall may be one too. */
    bool may_be_ending = clock->has_ended || clock->span.end_ms - fall->ms <= LONGEST_ENDING_MS;
    if (may_be_ending && after.ms <= before.ms / TEAR_DOWN_SHARE)
        return trend;
    if (!clock->has_ended)
        return (struct trend){.kind = TREND_FLAT};
    for (const struct reading *later = fall; later < last; later++)
        if (later[1].bytes > later->bytes && later[1].bytes > last->bytes + trend.gained / 2)
            return (struct trend){.kind = TREND_FLAT};
    trend.kind = TREND_GREW;
    trend.bytes_per_second = 0;
    trend.is_released = last->bytes < history->first_bytes + trend.gained / 2;
    trend.gained = trend.is_released ? trend.gained : MIN(trend.gained, last->bytes - history->first_bytes);
    return trend;
}

/* A program may free all that it leaked on its way out, so the amount is judged up to a top. This tries the start of
 * the last fall first, and then the highest reading. */
static struct trend judge_tear_down(const struct amount_history *history, const struct work_clock *clock)
{
    const struct reading *first = history->readings.items;
    const struct reading *latest_top = first + history->readings.count - 1;
    const struct reading *highest = first;

    while (latest_top > first && latest_top[-1].bytes >= latest_top->bytes)
        latest_top--;
    VECTOR_EACH (reading, &history->readings)
        highest = reading->bytes > highest->bytes ? reading : highest;
    struct trend trend = judge_before_fall(history, latest_top, clock);
    if (trend_rose(&trend) || highest == latest_top)
        return trend;
    /* The highest reading of a sawtooth only tops one tooth, which is not growth even if nothing fell before it. */
    return trend_find_swings(history).count > 1 ? trend : judge_before_fall(history, highest, clock);
}

struct trend trend_judge(const struct amount_history *history, const struct work_clock *clock)
{
    struct trend trend = {.kind = TREND_FLAT};

    if (!history->readings.count)
        return trend;
    trend = judge_tear_down(history, clock);
    if (trend_rose(&trend))
        return trend;
    return choose_stronger(trend, judge_readings(history, history->readings.count, clock, clock->span.end_ms));
}

/* A running process may have only just got to work, so it is not judged until some time after its last import. */
bool trend_can_be_judged(const struct work_clock *clock)
{
    int64_t start_ms = clock->span.start_ms;

    if (clock->has_ended)
        return span_length(clock->span) >= LEAST_WORK_MS;
    bool is_importing = false;
    VECTOR_EACH (interval, &clock->intervals) {
        is_importing = interval->is_import && interval > clock->intervals.items;
        if (interval->is_import)
            start_ms = MAX(start_ms, interval->span.start_ms);
    }
    return clock->span.end_ms - start_ms >= (is_importing ? LONGEST_IMPORT_PAUSE_MS : LEAST_WATCHED_MS);
}

struct swings trend_find_swings(const struct amount_history *history)
{
    struct swings swings = {0};
    uint64_t top = history->first_bytes;
    uint64_t bottom = top;
    bool has_fallen = false;

    VECTOR_EACH (reading, &history->readings) {
        top = MAX(top, reading->bytes);
        swings.largest = MAX(swings.largest, top - reading->bytes);
    }
    top = history->first_bytes;
    VECTOR_EACH (reading, &history->readings) {
        top = MAX(top, reading->bytes);
        bottom = MIN(bottom, reading->bytes);
        swings.resumes |= has_fallen && reading->turns_over && reading->bytes > bottom;
        if (has_fallen && reading->bytes - bottom > swings.largest / 2) {
            has_fallen = false;
            top = reading->bytes;
        } else if (!has_fallen && top - reading->bytes > swings.largest / 2) {
            has_fallen = true;
            bottom = reading->bytes;
            swings.count++;
        }
    }
    return swings;
}

struct series series_of_history(const struct amount_history *history, struct span span)
{
    struct series series;
    uint64_t bytes = history->first_bytes;
    size_t next = 0;

    for (size_t point = 0; point <= TREND_POINTS; point++) {
        int64_t end_ms = span.start_ms + span_length(span) * (int64_t)point / TREND_POINTS;
        uint64_t floor = bytes;

        for (; next < history->readings.count && history->readings.items[next].ms < end_ms; next++) {
            bytes = history->readings.items[next].bytes;
            floor = MIN(floor, bytes);
        }
        if (point)
            series.floors[point - 1] = floor;
    }
    return series;
}
