/* Lines for the user, on standard error. */
#pragma once

#include "base/terminal.h"

/* The program that the user typed: `memtrack attach` is carried out by memtrackd. */
extern const char *speaker;

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
