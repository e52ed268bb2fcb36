/* Findings as text and as JSON. */
#pragma once

#include "analysis/findings/findings.h"
#include "client/output/records.h"

/* As many as --top says, or as fit on a screen; or the verdict. */
void findings_print(const struct report *report, const struct findings *findings);
/* The members findings, verdict and too_early. */
void findings_add_extra(struct records *records, const struct findings *findings);
