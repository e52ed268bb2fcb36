/* Prints the findings of analysis/findings, as text or as JSON. */
#pragma once

#include "analysis/findings/findings.h"
#include "client/output/records.h"

/* Prints as many findings as --top says, or else as fit on a screen. With no finding, it prints the verdict. */
void findings_print(const struct report *report, const struct findings *findings);
/* Adds the members `findings`, `verdict` and `too_early` after the rows. */
void findings_write_json(struct records *records, const struct findings *findings);
void findings_write_holders(struct json *json, const char *key, const struct named_holders *holders);
