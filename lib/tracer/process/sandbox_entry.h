/* A program that restricts itself, with seccomp or by turning off the TSC.
 *
 * If the tracer can do its work within the restriction, it carries on and leaves out the calls that are forbidden; see
 * filters.h. Otherwise it steps aside first. The recording says which. */
#pragma once

#include "tracer/system/libc_call.h"

/* Both make the call, whether or not it asks for a restriction. */
long sandbox_run_prctl(const struct libc_call *call);
long sandbox_run_seccomp(const struct libc_call *call);
