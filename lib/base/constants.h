/* Units that every part of memtrack uses. The tracer may include this. */
#pragma once

enum {
    US_PER_MS = 1000,
    MS_PER_SECOND = 1000,
    MS_PER_MINUTE = 60000,
    NS_PER_MS = 1000000,
    NS_PER_SECOND = 1000000000,
    KIB = 1024,
    PERCENT = 100,
    DECIMAL = 10, /* the bases that strtol takes */
    HEXADECIMAL = 16,
};
