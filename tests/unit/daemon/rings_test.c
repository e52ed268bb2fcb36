#include "daemon/decode/rings.h"

#include "tests/unit/base/unit.h"

/* A record here is a word that says whether it makes sense, and a stamp. */
enum { RECORD_WORDS = 2, RINGS_USED = 37, ROUNDS = 200, RECORDS_PER_ROUND = 100 };

struct log {
    VECTOR(uint64_t) stamps;
};

static void log_deinit(struct log *log)
{
    VECTOR_FREE(&log->stamps);
}

static bool handle(void *context, struct ring *ring, uint64_t limit)
{
    struct log *log = context;

    do {
        if (!ring->words.items[ring->next])
            return false;
        *VECTOR_ADD(&log->stamps) = ring->words.items[ring->next + 1];
        ring->next += RECORD_WORDS;
    } while (ring->next + RECORD_WORDS <= ring->words.count && ring->words.items[ring->next + 1] <= limit);
    return true;
}

static uint64_t *put(struct rings *rings, uint32_t index, uint64_t stamp)
{
    uint64_t *words = rings_extend(rings, index, RECORD_WORDS);

    assert_non_null(words);
    memcpy(words, (uint64_t[RECORD_WORDS]){true, stamp}, RECORD_WORDS * sizeof *words);
    return words;
}

TEST(records_come_out_in_the_order_of_their_stamps)
{
    CLEANUP(rings_deinit) struct rings rings = {0};
    CLEANUP(log_deinit) struct log log = {0};
    unsigned seed = 1;
    uint64_t stamp = 0;

    for (int round = 0; round < ROUNDS; round++) {
        int ring_count = 1 + round % RINGS_USED;

        for (int count = 0; count < RECORDS_PER_ROUND; count++)
            put(&rings, (uint32_t)(rand_r(&seed) % ring_count) * 2, ++stamp);
        uint64_t complete_until = stamp - (uint64_t)rand_r(&seed) % RECORDS_PER_ROUND;
        assert_true(rings_merge(&rings, complete_until, handle, &log));
        assert_int_equal(log.stamps.count, complete_until);
    }
    assert_true(rings_merge(&rings, UINT64_MAX, handle, &log));
    assert_int_equal(log.stamps.count, stamp);
    for (size_t index = 0; index < log.stamps.count; index++)
        assert_int_equal(log.stamps.items[index], index + 1);
}

TEST(a_stamp_from_the_future_holds_its_ring_up_only_once)
{
    CLEANUP(rings_deinit) struct rings rings = {0};
    CLEANUP(log_deinit) struct log log = {0};

    put(&rings, 1, UINT64_MAX);
    put(&rings, 1, 2);
    assert_true(rings_merge(&rings, 10, handle, &log));
    assert_int_equal(log.stamps.count, 0);
    put(&rings, 2, 11);
    put(&rings, 2, 30);
    assert_true(rings_merge(&rings, 20, handle, &log));
    assert_int_equal(log.stamps.count, 3);
    assert_memory_equal(log.stamps.items, ((uint64_t[]){11, UINT64_MAX, 2}), 3 * sizeof(uint64_t));
}

TEST(half_a_record_waits_for_its_stamp)
{
    CLEANUP(rings_deinit) struct rings rings = {0};
    CLEANUP(log_deinit) struct log log = {0};

    *rings_extend(&rings, 1, 1) = true;
    assert_true(rings_merge(&rings, UINT64_MAX, handle, &log));
    assert_int_equal(log.stamps.count, 0);
    *rings_extend(&rings, 1, 1) = 5;
    assert_true(rings_merge(&rings, UINT64_MAX, handle, &log));
    assert_int_equal(log.stamps.count, 1);
}

TEST(nonsense_ends_the_merge)
{
    CLEANUP(rings_deinit) struct rings rings = {0};
    CLEANUP(log_deinit) struct log log = {0};

    put(&rings, 1, 1);
    *put(&rings, 2, 2) = false;
    put(&rings, 1, 3);
    assert_false(rings_merge(&rings, UINT64_MAX, handle, &log));
    assert_int_equal(log.stamps.count, 1);
}

TEST(a_peer_cannot_make_a_ring_grow_without_end)
{
    enum { PLENTY = 10 };
    CLEANUP(rings_deinit) struct rings rings = {0};
    uint32_t size = wire_ring_size(WIRE_RINGS - 1);
    int fills = 0;

    assert_null(rings_extend(&rings, WIRE_RINGS, 1));
    assert_null(rings_extend(&rings, WIRE_RINGS - 1, size + 1));
    while (fills < PLENTY && rings_extend(&rings, WIRE_RINGS - 1, size))
        fills++;
    assert_in_range(fills, 2, PLENTY - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_out_in_the_order_of_their_stamps),
        cmocka_unit_test(a_stamp_from_the_future_holds_its_ring_up_only_once),
        cmocka_unit_test(half_a_record_waits_for_its_stamp),
        cmocka_unit_test(nonsense_ends_the_merge),
        cmocka_unit_test(a_peer_cannot_make_a_ring_grow_without_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
