/* Preloaded into memtrack, this has the process that uses ptrace raise FATAL_SIGNAL after its FATAL_STEP-th step.
 * A step is a request that changes the target, or one in so many that let it run to a system call. */
#include <signal.h>
#include <sys/syscall.h>

#include "../scenario.h"

enum { SYSTEM_CALL_STRIDE = 13, FIRST_SYSTEM_CALLS = 6 };
enum { POKETEXT = 4, CONT = 7, SETREGS = 13, DETACH = 17, SYSCALL = 24, INTERRUPT = 0x4207, SETSIGMASK = 0x420b };

static bool is_step(int request)
{
    static int system_calls;

    if (request == SYSCALL)
        return ++system_calls <= FIRST_SYSTEM_CALLS || system_calls % SYSTEM_CALL_STRIDE == 0;
    return request == POKETEXT || request == CONT || request == SETREGS || request == DETACH || request == INTERRUPT ||
           request == SETSIGMASK;
}

long ptrace(int request, pid_t thread, void *address, void *data);
long ptrace(int request, pid_t thread, void *address, void *data)
{
    static long steps;
    const char *fatal_step = getenv("FATAL_STEP");
    const char *fatal_signal = getenv("FATAL_SIGNAL");
    long peeked = 0;
    /* For the requests that peek, the kernel stores the word at `data`. No caller here wants it. */
    long result = syscall(SYS_ptrace, request, thread, address, request < POKETEXT ? &peeked : data);

    CHECK(fatal_step && fatal_signal);
    if (is_step(request) && ++steps == strtol(fatal_step, NULL, 10)) {
        say("struck\n");
        raise((int)strtol(fatal_signal, NULL, 10));
    }
    return result;
}
