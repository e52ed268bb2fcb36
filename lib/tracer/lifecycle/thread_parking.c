#include "tracer/lifecycle/thread_parking.h"

#include <pthread.h>
#include <signal.h>

#include "tracer/cpu.h"
#include "tracer/system/installed_filters.h"
#include "tracer/system/signals.h"
#include "tracer/system/tasks.h"

enum {
    MAX_TID = 1 << 22,
    ROUND_PAUSE_NS = 100000,
    /* glibc blocks every signal for a moment in a few places, such as pthread_create. A thread that has used more
     * processor time than this with them blocked is running the program's code. */
    BLOCKED_ALLOWANCE_NS = 1000000,
    SIGNAL_ROOM = 5120, /* for the kernel's frame with AVX-512, and for the handler */
};
#define TIMEOUT_NS (UINT64_C(5) * NS_PER_SECOND)

/* POSTPONED: the thread was inside realloc when signalled. INSISTED: it was then found asleep, and signalled again. */
enum progress { UNSEEN, SIGNALLED, POSTPONED, INSISTED, PARKED };

const struct parked_thread *_Atomic parked_threads;
static _Atomic int32_t ending_pid; /* a pid and not a flag, since a forked child inherits it */
static int ending_status;
static _Atomic uint8_t *progress; /* by tid */
static struct signal_action program_actions[SIGNAL_COUNT + 1];

static void set_progress(int32_t tid, enum progress reached)
{
    if (progress)
        progress[tid] = reached;
}

static _Noreturn void park(const void *context)
{
    struct parked_thread parked = {.context = context, .self = (uintptr_t)pthread_self(), .tid = system_tid()};

    signals_block_all();
    parked.next = parked_threads;
    while (!atomic_compare_exchange_weak(&parked_threads, &parked.next, &parked))
        ;
    set_progress(parked.tid, PARKED);
    for (;;)
        system_call(SYS_futex, &(uint32_t){0}, FUTEX_WAIT_PRIVATE, 0, NULL);
}

void parking_park_self(void)
{
    /* This puts the callers' registers on the stack, where the scan finds them. */
    __builtin_unwind_init();
    park(NULL);
}

/* A thread that sleeps inside realloc waits for a lock that a parked thread holds. Its block is still whole, so it may
 * be parked. A thread that sleeps inside the tracer is waiting for the daemon, and will finish its move. */
static bool must_finish_move(int number)
{
    const struct thread *thread = thread_locals.thread;

    if (!thread_locals.moves || signals_is_fault(number))
        return false;
    return !progress || progress[system_tid()] != INSISTED || (thread && thread->busy && !thread_locals.suppressed);
}

static void handle_signal(int number, siginfo_t *information UNUSED, void *context)
{
    KEEP_ERRNO;

    /* This is a child that a thread forked just before it was parked. */
    if (system_pid() != ending_pid) {
        signals_set_action(number, &program_actions[number], NULL);
        system_call(SYS_tgkill, system_pid(), system_tid(), number);
        return;
    }
    /* Only a fault is delivered under the lock. If this thread parked, the exiting one would never get the lock. */
    if (lock_is_held())
        system_call(SYS_exit_group, ending_status);
    if (!must_finish_move(number))
        park(context);
    thread_locals.must_park = true;
    set_progress(system_tid(), POSTPONED);
}

/* If a thread's signal stack has no room for the frame, the kernel raises SIGSEGV, which then uses its own stack. */
static bool take_over_signal(int number)
{
    bool uses_own_stack = number == SIGSEGV || number == SIGNAL_PARK;
    bool is_ours = number == SIGNAL_PARK || number == SIGNAL_PARK_ON_SIGNAL_STACK;
    struct signal_action action = signals_make_action(handle_signal, uses_own_stack ? 0 : SA_ONSTACK);
    struct signal_action *program_action = &program_actions[number];

    if (!signals_set_action(number, NULL, program_action))
        return false;
    return (signals_is_ignored(number, program_action) && !is_ours) || signals_set_action(number, &action, NULL);
}

void parking_claim_exit(int status)
{
    int32_t pid = system_pid();

    signals_block_all();
    if (atomic_exchange(&ending_pid, pid) == pid)
        parking_park_self();
    ending_status = status;
    parked_threads = NULL;
    progress = NULL;
}

struct round {
    int32_t own_tid;
    size_t unparked;
    const char *failure;
    /* A thread that was seen running with the signal blocked, and its processor time then. */
    int32_t suspect;
    uint64_t suspect_ns;
    bool suspect_was_seen;
};

static bool runs_on_with_signal_blocked(struct round *round, int32_t tid)
{
    if (!round->suspect) {
        round->suspect = tid;
        round->suspect_ns = tasks_processor_ns(tid);
    }
    if (tid != round->suspect)
        return false;
    round->suspect_was_seen = true;
    return tasks_processor_ns(tid) > round->suspect_ns + BLOCKED_ALLOWANCE_NS;
}

static bool has_room_for_signal(uintptr_t stack_pointer)
{
    return system_may_be_readable(stack_pointer - SIGNAL_ROOM) &&
           system_may_be_readable(stack_pointer - SIGNAL_ROOM + SMALLEST_PAGE);
}

/* The thread's signal stack is preferred, since Go's threads have no other stack to spare. A signal stack that is too
 * small raises SIGSEGV, so it is avoided if the thread blocks that. Such a thread has no use for one anyway. */
static void send_signal(struct round *round, struct task task, struct task_status status)
{
    struct task_sleep sleep = tasks_read_sleep(task);
    int number = status.blocked & SIGNAL_BIT(SIGSEGV) ? SIGNAL_PARK : SIGNAL_PARK_ON_SIGNAL_STACK;

    if (sleep.stack_pointer && !has_room_for_signal(sleep.stack_pointer))
        round->failure = "one of its threads has too little stack left for the signal that would stop it";
    else if (sleep.awaited & SIGNAL_BIT(number))
        round->failure = "one of its threads waits for every signal, and would have run on during the scan";
    else
        system_call(SYS_tgkill, ending_pid, task.tid, number);
}

/* Looks again at a thread that was signalled and has not parked. Unless it blocks the signal, it will take it before it
 * runs any more of its own code, though gVisor may go on showing it as asleep for a while. */
static void check_straggler(struct round *round, struct task task)
{
    int32_t tid = task.tid;
    bool lock_was_in_use = wiped_page->lock_users;
    struct task_status status = tasks_read_status(task);

    if (status.state == TASK_GONE)
        return;
    round->unparked++;
    if (status.state == TASK_ASLEEP && atomic_compare_exchange_strong(&progress[tid], &(uint8_t){POSTPONED}, INSISTED))
        send_signal(round, task, status);
    if (lock_was_in_use || wiped_page->lock_users)
        return;
    bool is_deaf = (status.blocked & SIGNAL_BIT(SIGNAL_PARK)) &&
                   (status.state == TASK_ASLEEP || runs_on_with_signal_blocked(round, tid));
    if (is_deaf && progress[tid] == SIGNALLED)
        round->failure = "one of its threads blocks every signal, and would have run on during the scan";
}

static void visit_thread(struct task task, void *context)
{
    int32_t tid = task.tid;
    struct round *round = context;
    uint8_t reached = UNSEEN;

    if (tid == round->own_tid || tid >= MAX_TID || round->failure)
        return;
    if (atomic_compare_exchange_strong(&progress[tid], &reached, SIGNALLED)) {
        round->unparked++;
        struct task_status status = tasks_read_status(task);
        if (status.state != TASK_GONE)
            send_signal(round, task, status);
    } else if (reached != PARKED) {
        check_straggler(round, task);
    }
}

static void run_round(struct round *round)
{
    round->unparked = 0;
    round->suspect_was_seen = false;
    if (!tasks_visit(visit_thread, round))
        round->failure = "it cannot list its own threads in /proc, so they could not be stopped";
    if (!round->suspect_was_seen)
        round->suspect = 0;
}

/* Takes over every signal, since one could end the process through a thread that is not parked yet. SIGSEGV comes
 * first: a thread that is still running may touch what the exit handlers have just destroyed. */
static const char *prepare(void)
{
    if (!filters_allow(SYS_tgkill) || !filters_allow(SYS_rt_sigreturn) || !take_over_signal(SIGSEGV))
        return "its sandbox does not let its threads be stopped";
    for (int number = 1; number <= SIGNAL_COUNT; number++)
        if (number != SIGSEGV && number != SIGKILL && number != SIGSTOP && !take_over_signal(number))
            return "its sandbox does not let its threads be stopped";
    tasks_make_room();
    progress = system_map(MAX_TID);
    return progress ? NULL : "it had no memory left for stopping its threads";
}

const char *parking_stop_others(void)
{
    if (tasks_is_alone())
        return NULL;
    struct round round = {.own_tid = system_tid(), .failure = prepare()};
    uint64_t deadline_ns = wire_monotonic_ns() + TIMEOUT_NS;

    /* The kernel's list may skip a thread if another ends during the read, so it takes two rounds that find nothing. */
    for (int quiet_rounds = 0; quiet_rounds < 2 && !round.failure;) {
        if (round.unparked)
            system_pause(ROUND_PAUSE_NS);
        run_round(&round);
        quiet_rounds = round.unparked ? 0 : quiet_rounds + 1;
        if (round.unparked && wire_monotonic_ns() > deadline_ns)
            return "one of its threads did not stop within 5 s";
    }
    return round.failure;
}

/* Without a context, or on a CPU whose context is not known, the registers are found by scanning the stack. */
void parking_describe(const struct parked_thread *parked, struct wire_parked *description)
{
    *description = (struct wire_parked){.tid = parked->tid, .self = parked->self, .lowest_used = (uintptr_t)parked};
    if (parked->context)
        cpu_read_context(parked->context, description);
}
