/* Handles the calls by which a program enters a sandbox: installing a seccomp filter, or turning off the TSC.
 *
 * If the tracer can work within the restriction, it carries on and leaves out the forbidden system calls; see
 * system/installed_filters.h. Otherwise it steps aside: it stops the session before the call, and records why. */
#pragma once

#include "tracer/system/libc_call.h"

/* Both make the call, whether or not it asks for a restriction. */
long sandbox_run_prctl(const struct libc_call *call);
long sandbox_run_seccomp(const struct libc_call *call);
