/* Chooses the code that names this CPU's registers and instructions. A CPU's folder holds up to three modules:
 *
 *     cpu           what every build uses, for signals, strings and the clock
 *     frames        what the fast unwinder needs (FAST_UNWIND in configure.ac)
 *     patch_entry   what entry patches need (PATCHES)
 *
 * On a CPU that has no folder, the tracer does not recognise signal frames, and scans them for the registers. */
#pragma once

#include "tracer/system/compiler.h"

#ifdef __x86_64__
#include "tracer/x86_64/cpu.h"
#include "tracer/x86_64/frames.h"
#include "tracer/x86_64/patch_entry.h"
#include "wire/x86_64/stub.h"
#elif defined(__aarch64__)
#include "tracer/aarch64/cpu.h"
#else
#define CPU_SIGNAL_RETURN_BYTES 0, 0, 0, 0, 0, 0, 0, 0 /* no return address is followed by these */
#define cpu_read_context(context, parked) ((void)0)
#endif
