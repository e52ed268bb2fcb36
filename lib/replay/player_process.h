/* Runs the player once, in a child process that has the allocator and the settings of one variant. */
#pragma once

#include "replay/script.h"
#include "replay/variants.h"

enum measure { MEASURE_ALLOCATOR_NS, MEASURE_TOUCH_NS, MEASURE_PAGE_FAULTS, MEASURE_PEAK_RSS, MEASURES };

struct player_result {
    uint64_t figures[MEASURES];
    char *failure; /* if set, there are no figures */
    char *remark;  /* the first line that the player or its allocator printed, or NULL */
};

/* Returns the path of the player, which the caller frees. */
char *player_find_program(struct error *error);
/* A player that makes no progress for `timeout_ms` is killed. Release the result with player_result_deinit. */
struct player_result player_run(const char *player, const struct script *script, const struct variant *variant,
                                int64_t timeout_ms);
void player_result_deinit(struct player_result *result);
