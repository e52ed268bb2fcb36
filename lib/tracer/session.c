#include "tracer/session.h"

#include <string.h>
#include <sys/prctl.h>

struct session session;

enum wire_clock session_choose_clock(void)
{
    static const char expected[] = "tsc\n";
    char source[sizeof expected] = "";
    int tsc_mode = 0;

    if (system_call(SYS_prctl, PR_GET_TSC, &tsc_mode, 0, 0, 0) != 0 || tsc_mode != PR_TSC_ENABLE)
        return WIRE_CLOCK_COUNTER;
    int descriptor = system_open("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    if (descriptor < 0)
        return WIRE_CLOCK_COUNTER;
    system_call(SYS_read, descriptor, source, sizeof source - 1);
    system_close(descriptor);
    return strcmp(source, expected) == 0 ? WIRE_CLOCK_TSC : WIRE_CLOCK_COUNTER;
}
