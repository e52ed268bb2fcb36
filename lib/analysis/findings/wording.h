/* Puts a finding into the words that every front end shows. The front ends only lay them out. */
#pragma once

#include "analysis/findings/findings.h"

enum finding_field { FIELD_LINE, FIELD_SOURCE, FIELD_CONTENTS, FIELD_HOLDER, FIELD_PROCESS, FIELD_ADVICE };

struct finding_row {
    enum finding_field field;
    const char *label; /* empty for a row that goes on from the one above */
    char *text;
};

/* It owns its texts. They may hold control characters, which the front end must escape. */
struct finding_text {
    char *headline;
    VECTOR(struct finding_row) rows; /* those that apply, in the order in which they are shown */
};

/* `finding` is one of `findings`. What an earlier one has advised is not said again. */
struct finding_text finding_text_make(const struct findings *findings, const struct finding *finding,
                                      const struct analysis *analysis);
/* The text of the first row of that field, or NULL. */
const char *finding_text_find(const struct finding_text *text, enum finding_field field);
void finding_text_deinit(struct finding_text *text);

/* The sentence which says that lost blocks may have been missed, or NULL. The caller frees it. */
char *findings_describe_unscanned(const struct findings *findings, const struct analysis *analysis);
