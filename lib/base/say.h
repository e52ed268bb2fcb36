/* Lines for the user, on standard error. */
#pragma once

#include "base/terminal.h"

/* Each line begins with this. It is the program that the user typed, which for `memtrack attach` is not memtrackd. */
extern const char *speaker;

void say(const char *format, ...) PRINTF_LIKE(1);
