/* The --fail-on options, which any report on a recording can have. They honour its filters. */
#pragma once

#include "client/commands/command.h"
#include "client/output/report.h"

/* Call it while the recording is connected. Fails if a gate cannot be judged. */
bool gates_check(struct report *report, struct error *error);
/* After the report has been printed: says which gates have tripped. */
enum exit_status gates_conclude(struct report *report);
