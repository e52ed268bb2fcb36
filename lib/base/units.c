#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/constants.h"
#include "base/memory.h"

enum {
    DIGITS_PER_GROUP = 3,
    MS_PER_HOUR = 60 * MS_PER_MINUTE,
    MS_PER_DAY = 24 * MS_PER_HOUR,
    MAX_SPELLINGS = 5,
    MAX_FRACTION_SCALE = 1000000000,
};

struct unit {
    uint64_t factor;
    const char *spellings[MAX_SPELLINGS]; /* the first is the one that is printed */
};

static const struct unit size_units[] = {
    {1, {"B", "byte", "bytes"}},
    {1ULL << 10, {"KiB", "K", "KB", "Ki"}},
    {1ULL << 20, {"MiB", "M", "MB", "Mi"}},
    {1ULL << 30, {"GiB", "G", "GB", "Gi"}},
    {1ULL << 40, {"TiB", "T", "TB", "Ti"}},
    {1ULL << 50, {"PiB", "P", "PB", "Pi"}},
    {1ULL << 60, {"EiB", "E", "EB", "Ei"}},
    {0},
};

static const struct unit time_units[] = {
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
    {MS_PER_SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {MS_PER_MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {MS_PER_HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {MS_PER_DAY, {"d", "day", "days"}},
    {0},
};

static const char blanks[] = " \t";

static uint64_t find_factor(const struct unit *units, const char *name, size_t length)
{
    for (const struct unit *unit = units; unit->factor; unit++)
        for (size_t index = 0; index < MAX_SPELLINGS && unit->spellings[index]; index++)
            if (strlen(unit->spellings[index]) == length && strncasecmp(unit->spellings[index], name, length) == 0)
                return unit->factor;
    return 0;
}

/* Reads decimal digits and moves `*next` past them. Fails only on overflow. */
static bool read_digits(const char **next, uint64_t *number)
{
    for (*number = 0; isdigit((unsigned char)**next); ++*next)
        if (__builtin_mul_overflow(*number, DECIMAL, number) || __builtin_add_overflow(*number, **next - '0', number))
            return false;
    return true;
}

/* Reads a number and its unit, rounding to the nearest byte or ms. `bare_factor` applies when no unit follows. */
static bool read_quantity(const char **text, const struct unit *units, uint64_t bare_factor, uint64_t *value)
{
    const char *next = *text + strspn(*text, blanks);
    uint64_t whole = 0;
    uint64_t fraction = 0;
    uint64_t scale = 1;
    const char *first_digit = *next == '.' ? next + 1 : next;

    if (!isdigit((unsigned char)*first_digit) || !read_digits(&next, &whole))
        return false;
    if (*next == '.')
        next++;
    for (; isdigit((unsigned char)*next); next++) {
        if (scale < MAX_FRACTION_SCALE) {
            fraction = fraction * DECIMAL + (uint64_t)(*next - '0');
            scale *= DECIMAL;
        }
    }
    const char *name = next + strspn(next, blanks);
    for (next = name; isalpha((unsigned char)*next);)
        next++;
    uint64_t factor = next == name ? bare_factor : find_factor(units, name, (size_t)(next - name));
    uint64_t part = factor / scale * fraction + (factor % scale * fraction + scale / 2) / scale;
    *text = next + strspn(next, blanks);
    return factor && !__builtin_mul_overflow(whole, factor, value) && !__builtin_add_overflow(*value, part, value);
}

bool size_parse(const char *text, uint64_t *bytes, struct error *error)
{
    const char *next = text;

    return (read_quantity(&next, size_units, 1, bytes) && !*next) ||
           error_set(error, "'%s' is not a size; write one like 4096, 64M or 1.5GiB", text);
}

bool duration_parse(const char *text, int64_t *ms, struct error *error)
{
    const char *next = text;
    uint64_t bare_factor = strpbrk(text, "smhdSMHD") ? 0 : MS_PER_SECOND;
    uint64_t part = 0;

    *ms = 0;
    do {
        if (!read_quantity(&next, time_units, bare_factor, &part) || __builtin_add_overflow(*ms, part, ms))
            return error_set(error, "'%s' is not a time; write one like 500ms, 90s or 2m", text);
        bare_factor = 0;
    } while (*next);
    return true;
}

bool count_parse(const char *text, uint64_t limit, uint64_t *count, struct error *error)
{
    const char *next = text;

    return (read_digits(&next, count) && next != text && !*next && *count <= limit) ||
           error_set(error, "'%s' is not a whole number from 0 to %" PRIu64, text, limit);
}

struct unit_text unit_text(const char *format, ...)
{
    struct unit_text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct unit_text size_format(uint64_t bytes)
{
    static const double rounds_to_next_unit = KIB - 0.05;
    const struct unit *unit = size_units;
    double amount = (double)bytes;

    if (bytes < KIB)
        return unit_text("%" PRIu64 " B", bytes);
    for (; amount >= rounds_to_next_unit; unit++)
        amount /= KIB;
    return unit_text("%.1f %s", amount, unit->spellings[0]);
}

struct unit_text duration_format(int64_t ms)
{
    if (ms < MS_PER_SECOND)
        return unit_text("%" PRId64 " ms", ms);
    if (ms < MS_PER_MINUTE)
        return unit_text("%.2f s", (double)ms / MS_PER_SECOND);
    if (ms < MS_PER_HOUR)
        return unit_text("%" PRId64 "m %02" PRId64 "s", ms / MS_PER_MINUTE, ms % MS_PER_MINUTE / MS_PER_SECOND);
    return unit_text("%" PRId64 "h %02" PRId64 "m", ms / MS_PER_HOUR, ms % MS_PER_HOUR / MS_PER_MINUTE);
}

struct unit_text count_format(uint64_t count)
{
    struct unit_text digits = unit_text("%" PRIu64, count);
    struct unit_text result = {0};
    size_t left = strlen(digits.text);
    char *next = result.text;

    for (const char *digit = digits.text; *digit; digit++) {
        *next++ = *digit;
        left--;
        if (left && left % DIGITS_PER_GROUP == 0)
            *next++ = ',';
    }
    return result;
}

struct unit_text share_format(uint64_t part, uint64_t whole)
{
    double percent = whole ? (double)part * PERCENT / (double)whole : 0;

    if (part && percent < 1)
        return unit_text("<1%%");
    if (part < whole && percent > PERCENT - 1)
        return unit_text(">99%%");
    return unit_text("%.0f%%", percent);
}

bool rate_parse(const char *text, double *bytes_per_second, struct error *error)
{
    const char *slash = strchrnul(text, '/');
    const char *period = *slash ? slash + 1 + strspn(slash + 1, " ") : "s";
    AUTO_FREE char *size = text_format("%.*s", (int)(slash - text), text);
    AUTO_FREE char *time = text_format("%s%s", isdigit((unsigned char)*period) ? "" : "1", period);
    uint64_t bytes = 0;
    int64_t ms = 0;

    if (!size_parse(size, &bytes, error) || !*period || !duration_parse(time, &ms, error) || !ms)
        return error_set(error, "'%s' is not a rate; write a size and a time, like 1M/s, 64K/min or 1G/h", text);
    *bytes_per_second = (double)bytes * MS_PER_SECOND / (double)ms;
    return true;
}
