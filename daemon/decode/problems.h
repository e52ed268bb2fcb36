/* Puts the problems that the tracer reports into words, as warnings. */
#pragma once

#include "daemon/traced/process.h"

/* Returns false for an unknown kind. */
bool problems_report(struct traced_process *process, const struct wire_problem *problem, const char *detail);
