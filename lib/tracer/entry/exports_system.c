/* The exported calls by which a program restricts itself, and syscall(); see process/watched_call.h. */

#include "tracer/entry/preload.h"
#include "tracer/hooks/event.h"
#include "tracer/process/watched_call.h"

/* libc's headers declare these two with "...". Here they name all the arguments that they pass on. */
EXPORT int exported_prctl(int option, long second, long third, long fourth, long fifth) __asm__("prctl");
EXPORT long exported_syscall(long number, long first, long second, long third, long fourth, long fifth,
                             long sixth) __asm__("syscall");

/* A late start cannot see the program's arguments, so it is left to the calls that the recording must know of. */
static void start_if_recorded(long number, int option)
{
    if (number != SYS_mlockall && (number != SYS_prctl || option == PR_SET_SECCOMP || option == PR_SET_TSC))
        preload_ensure();
}

int exported_prctl(int option, long second, long third, long fourth, long fifth)
{
    real_resolve();
    start_if_recorded(SYS_prctl, option);
    return (int)watched_call_run(
        &(struct libc_call){SYS_prctl, {option, second, third, fourth, fifth}, .function = real.prctl});
}

EXPORT int mlockall(int flags)
{
    real_resolve();
    return (int)watched_call_run(&(struct libc_call){SYS_mlockall, {flags}, .function = real.mlockall});
}

/* On other CPUs the tracer's own system calls go through libc's syscall(), so that name cannot be exported. */
#ifdef HAVE_OWN_SYSTEM_CALL

static COLD long run_watched(long number, long first, long second, long third, long fourth, long fifth, long sixth)
{
    struct libc_call call = {
        number, {first, second, third, fourth, fifth, sixth}, .function = real.syscall, .takes_number = true};

    start_if_recorded(number, (int)first);
    /* exported_syscall reaches this function by a tail call, so its caller is the program. */
    if (watched_call_is_mapping(number))
        return watched_call_run_mapping(&CALL_HERE(WIRE_HEAP_MMAP), &call);
    return watched_call_run(&call);
}

/* The daemon links a worker thread to the line of Python that waits for it. A library with an allocator of its own, as
 * Rust's often have, shows that line only by its futex wait. Waits inside the allocator or the tracer do not count. */
static bool is_python_about_to_wait(long operation)
{
    const struct thread *thread = thread_locals.thread;
    long command = operation & FUTEX_CMD_MASK;

    return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && thread &&
           thread_locals.generation == session_generation() && !thread->busy && !thread_locals.allocator_frame &&
           !thread_locals.suppressed && !session.sample_bytes && unwinder_saw_python(thread->unwinder);
}

static NOINLINE void record_wait(void)
{
    record_event(&CALL_HERE(0), WIRE_WAIT, NULL, 0, true);
}

/* Threads sleep in syscall(), so this ends in a tail call and leaves no frame of the tracer's on their stacks. */
long exported_syscall(long number, long first, long second, long third, long fourth, long fifth, long sixth)
{
    if (UNLIKELY(!real.resolved))
        real_resolve();
    if (watched_call_includes(number) || watched_call_is_mapping(number))
        return run_watched(number, first, second, third, fourth, fifth, sixth);
    if (number == SYS_futex && is_python_about_to_wait(second))
        record_wait();
    return real.syscall(number, first, second, third, fourth, fifth, sixth);
}

#endif
