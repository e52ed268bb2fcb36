/* What the fuzz targets share. A target aborts if its input breaks a property. It is driven by libFuzzer under
 * scripts/fuzz, and by seeded.c under make check.
 *
 * An input is read as a list of choices, such as changes to a valid example, so that even a random one gets far. */
#pragma once

#include <stdio.h>

#include "base/bytes.h"
#include "store/recording.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* For seeded.c: how many inputs it makes, and of what size at most. */
extern const unsigned fuzz_rounds;
extern const size_t fuzz_longest;

#define REQUIRE(condition, explanation) ((condition) ? (void)0 : fuzz_fail(#condition, explanation))
_Noreturn void fuzz_fail(const char *condition, const char *explanation);

/* 0 once the input is used up. */
size_t fuzz_choose(struct cursor *input, size_t bound);
/* Makes one change. */
void fuzz_edit(struct buffer *buffer, struct cursor *input);
/* One of the examples, changed by all the rest of the input. The caller frees it. */
char *fuzz_text(struct cursor *input, const char *const *examples, size_t count);

/* Asks each kind of question, and so reads every blob. */
bool fuzz_read_recording(struct recording *recording, struct error *error);
