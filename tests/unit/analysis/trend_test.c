#include "analysis/suppressions.h"
#include "analysis/trend.h"
#include "base/lines.h"
#include "tests/unit/base/unit.h"

EMBED_TEXT(built_in_suppressions, "data/suppressions.txt");

enum { STEP = 1000, NOISE = 100 };

static const struct span one_point_a_second = {0, (int64_t)TREND_POINTS * 1000};

/* Rises by STEP at every `period`th point from `first` to `last`. */
static struct series staircase(size_t first, size_t last, size_t period)
{
    struct series series = {0};

    for (size_t point = 1; point < TREND_POINTS; point++)
        series.floors[point] =
            series.floors[point - 1] + (point >= first && point <= last && point % period == 0 ? STEP : 0);
    return series;
}

static enum trend judge(struct series series)
{
    return trend_judge(&series, one_point_a_second, NOISE).trend;
}

TEST(a_steady_rise_has_its_rate)
{
    struct series series = staircase(0, TREND_POINTS, 1);

    assert_int_equal(trend_judge(&series, one_point_a_second, NOISE).bytes_per_second, STEP);
    assert_int_not_equal(trend_judge(&series, (struct span){0, 100}, NOISE).trend, TREND_GROWING);
}

TEST(steps_and_late_starts_are_growth)
{
    assert_int_equal(judge(staircase(0, TREND_POINTS, 9)), TREND_GROWING);
    assert_int_equal(judge(staircase(TREND_POINTS * 2 / 3, TREND_POINTS, 1)), TREND_GROWING);
}

TEST(a_rise_that_ends_is_a_plateau)
{
    assert_int_equal(judge(staircase(0, TREND_POINTS / 4, 1)), TREND_PLATEAU);
    assert_int_equal(judge(staircase(0, TREND_POINTS * 3 / 4, 1)), TREND_PLATEAU);
}

TEST(what_comes_and_goes_is_flat)
{
    struct series sawtooth = {0};

    for (size_t point = 0; point < TREND_POINTS; point++)
        sawtooth.floors[point] = point % 5 * STEP;
    assert_int_equal(judge(sawtooth), TREND_FLAT);
}

TEST(the_built_in_suppressions_are_all_valid)
{
    CLEANUP(suppressions_deinit) struct suppressions suppressions = {0};
    struct error error;

    assert_true(suppressions_add_text(&suppressions, "built in", built_in_suppressions, &error));
    assert_true(suppressions.rules.count > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_rise_has_its_rate),
        cmocka_unit_test(steps_and_late_starts_are_growth),
        cmocka_unit_test(a_rise_that_ends_is_a_plateau),
        cmocka_unit_test(what_comes_and_goes_is_flat),
        cmocka_unit_test(the_built_in_suppressions_are_all_valid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
