/* Waiting for a thread that can be borrowed, while the loader is free to load the tracer. */
#pragma once

#include "inject/x86_64/loan.h"

/* Waits for a safe moment, but not for long. After success, the loan needs loan_end. */
bool borrow_thread(struct loan *loan, const struct target *target, bool trusts_seccomp, struct error *error);
