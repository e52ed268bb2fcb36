/* Chooses the code that names this CPU's registers and instructions. A CPU's wire/CPU/cpu.h defines:
 *
 *     cpu_system_call       makes a system call, and returns a failure as a negative errno
 *     FILTER_ARCHITECTURE   the CPU's number in seccomp filters
 *     HAVE_TSC              only with wire_tsc and cpu_fence, where there is a clock that can stamp records */
#pragma once

#ifdef __x86_64__
#include "wire/x86_64/cpu.h"
#elif defined(__aarch64__)
#include "wire/aarch64/cpu.h"
#else
#define FILTER_ARCHITECTURE 0 /* no filter knows this number, so each refuses every call */
#endif

#ifndef HAVE_TSC
#define wire_tsc() UINT64_C(0)
#define cpu_fence() ((void)0)
#endif
