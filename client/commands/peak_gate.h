/* --fail-on-peak */
#pragma once

#include "client/output/report.h"

/* Adds to the report's tripped gates. */
bool peak_gate_check(struct report *report, double limit, struct error *error);
