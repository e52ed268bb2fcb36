/* Signal masks and actions in the kernel's own form. libc's functions hide the two signals that it keeps for itself. */
#pragma once

#include <signal.h>

#include "tracer/system/system.h"

/* glibc keeps signals 32 and 33 for cancellation and setuid, and takes them out of every mask that a program sets. */
enum { SIGNAL_PARK_ON_SIGNAL_STACK = 32, SIGNAL_PARK = 33, SIGNAL_COUNT = 64 };

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

typedef void signal_handler(int number, siginfo_t *information, void *context);

/* Some CPUs have no `restorer`, and the kernel reads the mask in its place. */
struct signal_action {
    signal_handler *handler;
    unsigned long flags;
    uintptr_t restorer;
    uint64_t mask;
};

/* Whether a thread raises this signal itself. Blocking such a signal would kill the process. */
bool signals_is_fault(int number);

/* Both block every signal but the faults, and return the mask to restore. The second spares the parking signals too. */
uint64_t signals_block(void);
uint64_t signals_block_but_parking(void);
void signals_restore(uint64_t mask);
/* Blocks the faults too, for a thread that will run no more of the program's code. */
void signals_block_all(void);

/* The handler runs with every signal blocked. */
struct signal_action signals_make_action(signal_handler *handler, unsigned long flags);
/* Either pointer may be NULL. */
bool signals_set_action(int number, const struct signal_action *action, struct signal_action *previous);
bool signals_is_ignored(int number, const struct signal_action *action);
