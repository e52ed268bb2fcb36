/* The --fail-on options, which make a report exit with 1 when a limit is passed. They honour the report's filters. */
#pragma once

#include "client/commands/commands.h"

/* Adds to report->failed_checks. The recording must still be connected. Fails only if a check cannot be made. */
bool fail_on_check(struct report *report, struct error *error);
