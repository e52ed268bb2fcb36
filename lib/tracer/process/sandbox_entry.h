/* A program that restricts itself, with seccomp or by turning off the TSC.
 *
 * If the tracer can do its work within the restriction, it carries on and leaves out the calls that are forbidden; see
 * filters.h. Otherwise it steps aside first. The recording says which. */
#pragma once

#include "tracer/process/watched_call.h"

/* These make the call, whatever it asks for. */
long sandbox_run_prctl(const struct watched_call *call);
long sandbox_run_seccomp(const struct watched_call *call);

/* Whether the tracer must be kept out of the programs that this one starts. They inherit its filters, but no copies. */
bool sandbox_bars_tracer(void);
