#include "inject/borrowed_thread.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "inject/stub.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define HEADER_FIELD(thread, field) ((thread)->header + offsetof(struct wire_stub_borrowing, field))

/* The memory that is mapped in the target has a stack, the scratch memory, the argument for the undo function, the
 * header, and then the vector state. */
enum {
    STACK_SIZE = 1 << 18,
    UNDO_ARGUMENT_SIZE = 64,
    HEADER_OFFSET = STACK_SIZE + SCRATCH_SIZE + UNDO_ARGUMENT_SIZE,
    VECTOR_STATE_SIZE = 1 << 16,
    MEMORY_SIZE = HEADER_OFFSET + sizeof(struct wire_stub_borrowing) + VECTOR_STATE_SIZE,
    MAX_ERRNO = 4095,
    /* This stays unblocked. setuid waits until every thread has handled it, and holds a lock that dlopen needs. */
    SIGSETXID = 33,
    CALL_TIMEOUT_MS = 30000,
};

/* These stay unblocked, since the kernel answers a fault whose signal is blocked by resetting the program's handler. */
static const uint64_t fault_signals =
    SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE);

enum outcome { ARRIVED, WOULD_WAIT, FAILED };

static bool has_crashed(const struct tracee *tracee)
{
    siginfo_t cause = {0};

    return tracee->signal && (fault_signals & SIGNAL_BIT(tracee->signal)) &&
           ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &cause) == 0 && cause.si_code > 0;
}

static bool is_about_to_wait(const struct tracee *tracee)
{
    struct system_call call = registers_get_system_call(&tracee->registers);

    return call.number == SYS_futex && (call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT;
}

/* Lets the thread run until it leaves the stub's system call before `label`. It stops there twice, on entry and on
 * exit. After a failure the thread has crashed, or is gone, or is still running and will go back by itself. */
static enum outcome run_to(struct borrowed_thread *thread, const uint8_t *label, bool may_wait)
{
    struct tracee *tracee = &thread->tracee;
    uint64_t deadline_ns = deadline_in_ms(CALL_TIMEOUT_MS);

    tracee->signal = 0;
    for (int stops = 0; stops < 2;) {
        tracee_run_to_system_call(tracee);
        if (tracee_wait(tracee, deadline_ns) != TRACEE_STOPPED || has_crashed(tracee))
            return FAILED;
        if (!tracee->at_system_call)
            continue;
        if (!may_wait && is_about_to_wait(tracee))
            return WOULD_WAIT;
        if (registers_get(&tracee->registers, REGISTER_PC) == stub_address(thread->stub, label))
            stops++;
    }
    return ARRIVED;
}

/* Registers for running the code at `pc` on our own stack, which ends where the scratch memory begins. */
static cpu_registers registers_at(const struct borrowed_thread *thread, uint64_t pc)
{
    cpu_registers registers = thread->registers;

    registers_enter_stub(&registers, pc, thread->scratch, thread->header, thread->descriptor);
    return registers;
}

static bool start_call(struct borrowed_thread *thread, uint64_t function, const uint64_t *arguments,
                       const uint8_t *label)
{
    cpu_registers registers = registers_at(thread, function);

    return !thread->failed &&
           registers_set_up_call(&registers, thread->target, arguments, stub_address(thread->stub, label)) &&
           tracee_set_registers(&thread->tracee, &registers);
}

/* The function returns to `label`. The stub then passes its result as the first argument of a system call. */
static int64_t call(struct borrowed_thread *thread, uint64_t function, const uint64_t *arguments, const uint8_t *label)
{
    thread->failed = !start_call(thread, function, arguments, label) || run_to(thread, stub_parked, true) != ARRIVED;
    return thread->failed ? -1 : (int64_t)registers_get_system_call(&thread->tracee.registers).arguments[0];
}

int64_t borrowed_thread_call(struct borrowed_thread *thread, uint64_t function, const call_arguments arguments)
{
    return call(thread, function, arguments, stub_returned);
}

int borrowed_thread_open(struct borrowed_thread *thread, const call_arguments arguments)
{
    thread->descriptor = (int)call(thread, thread->functions.syscall, arguments, stub_opened);
    return thread->descriptor;
}

int64_t borrowed_thread_call_closing(struct borrowed_thread *thread, uint64_t function, const call_arguments arguments)
{
    if (!thread->failed)
        thread->descriptor = -1;
    return borrowed_thread_call(thread, function, arguments);
}

void borrowed_thread_close(struct borrowed_thread *thread)
{
    if (thread->descriptor >= 0)
        borrowed_thread_call_closing(thread, thread->functions.syscall,
                                     (call_arguments){SYS_close, thread->descriptor});
}

bool borrowed_thread_try_call(struct borrowed_thread *thread, uint64_t function, const call_arguments arguments)
{
    enum outcome outcome =
        start_call(thread, function, arguments, stub_returned) ? run_to(thread, stub_parked, false) : FAILED;

    thread->failed = outcome == FAILED;
    if (outcome != WOULD_WAIT)
        return outcome == ARRIVED;
    /* The wait becomes a getpid, since a seccomp filter may kill the process for a call that is cancelled. */
    cpu_registers registers = registers_at(thread, stub_address(thread->stub, stub_returned));
    registers_set(&registers, REGISTER_CALL_NUMBER, SYS_getpid);
    thread->failed = !tracee_set_registers(&thread->tracee, &registers) || run_to(thread, stub_parked, true) != ARRIVED;
    return false;
}

uint64_t borrowed_thread_put_text(struct borrowed_thread *thread, const char *text)
{
    thread->failed |=
        strlen(text) >= SCRATCH_SIZE || !target_write(thread->target, thread->scratch, text, strlen(text) + 1);
    return thread->scratch;
}

static bool write_word(const struct borrowed_thread *thread, uint64_t address, uint64_t word)
{
    return target_write(thread->target, address, &word, sizeof word);
}

void borrowed_thread_set_undo(struct borrowed_thread *thread, uint64_t function, const void *argument, size_t size)
{
    thread->failed |= size > UNDO_ARGUMENT_SIZE ||
                      !target_write(thread->target, thread->header - UNDO_ARGUMENT_SIZE, argument, size) ||
                      !write_word(thread, HEADER_FIELD(thread, undo_function), function);
}

void borrowed_thread_move(struct borrowed_thread *thread, uint64_t pc)
{
    cpu_registers moved = thread->registers;

    registers_set(&moved, REGISTER_PC, pc);
    cpu_registers next = tracee_next_registers(&moved);
    if (write_word(thread, thread->frame + cpu_traits.frame_pc_offset, registers_get(&next, REGISTER_PC)))
        thread->registers = moved;
}

static bool set_signal_mask(const struct borrowed_thread *thread, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, thread->tracee.tid, (void *)sizeof mask, &mask) == 0;
}

/* Has the thread map our memory. Its own stack may be nearly full, so only the frame goes there. Signals are blocked
 * last, when the thread is already on a path that unblocks them. */
static bool start_mapping(struct borrowed_thread *thread)
{
    static const struct system_call map = {
        .number = SYS_mmap,
        .arguments = {0, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, (uint64_t)-1, 0}};
    struct tracee *tracee = &thread->tracee;
    cpu_registers next = tracee_next_registers(&tracee->registers);
    cpu_registers registers = registers_at(thread, 0);

    if (ptrace(PTRACE_GETSIGMASK, tracee->tid, (void *)sizeof thread->signal_mask, &thread->signal_mask) != 0)
        return false;
    thread->frame = stub_push_frame(tracee->tid, &next, thread->signal_mask);
    registers_set(&registers, REGISTER_SP, thread->frame);
    registers_start_system_call(&registers, stub_address(thread->stub, stub_mapped), &map);
    return thread->frame && tracee_set_registers(tracee, &registers) &&
           set_signal_mask(thread, thread->signal_mask | ~(fault_signals | SIGNAL_BIT(SIGSETXID)));
}

/* No function has run yet, so the vector registers are still the program's. Until errno has been found, the header's
 * own field stands in for it. */
static bool write_header(struct borrowed_thread *thread, uint64_t memory)
{
    uint64_t address = memory + HEADER_OFFSET;
    struct wire_stub_borrowing header = {
        .undo_argument = address - UNDO_ARGUMENT_SIZE,
        .errno_address = address + offsetof(struct wire_stub_borrowing, errno_value),
        .frame = thread->frame,
        .memory = memory,
        .memory_size = MEMORY_SIZE,
    };
    AUTO_FREE void *vectors = memory_allocate(VECTOR_STATE_SIZE, 1);
    struct iovec state = {vectors, VECTOR_STATE_SIZE};

    if (ptrace(PTRACE_GETREGSET, thread->tracee.tid, (void *)cpu_traits.vector_regset, &state) != 0 ||
        !target_write(thread->target, address + sizeof header, vectors, state.iov_len) ||
        !target_write(thread->target, address, &header, sizeof header))
        return false;
    thread->header = address;
    thread->scratch = memory + STACK_SIZE;
    return true;
}

static bool save_errno(struct borrowed_thread *thread)
{
    uint64_t address = (uint64_t)REMOTE_CALL(thread, thread->functions.errno_location, 0);
    int value = 0;

    return !thread->failed && target_read(thread->target, address, &value, sizeof value) &&
           write_word(thread, HEADER_FIELD(thread, errno_value), (uint32_t)value) &&
           write_word(thread, HEADER_FIELD(thread, errno_address), address);
}

enum borrow_result borrowed_thread_begin(struct borrowed_thread *thread, struct error *error)
{
    thread->registers = thread->tracee.registers;
    thread->descriptor = -1;
    thread->stub = stub_provide(thread->tracee.tid);
    if (!thread->stub) {
        error_set(error, "its code has no room for the injector's; start it with 'memtrackd run' instead");
        return BORROW_NOT_NOW;
    }
    error_set(error, "its thread could not be borrowed, as when its stack is full; try again");
    if (!start_mapping(thread) || run_to(thread, stub_mapped, true) != ARRIVED)
        return BORROW_NOT_NOW;
    uint64_t memory = registers_get(&thread->tracee.registers, REGISTER_CALL_RESULT);
    if (memory >= (uint64_t)-MAX_ERRNO) {
        error_set(error, "it cannot map memory for the tracer: %s; raise its limits", strerror((int)-memory));
        return BORROW_NO_MEMORY;
    }
    return write_header(thread, memory) && save_errno(thread) ? BORROW_STARTED : BORROW_NOT_NOW;
}

/* Takes the thread out of a function that has crashed. The undo function would only crash as well. */
static void leave_crashed_call(struct borrowed_thread *thread)
{
    cpu_registers registers = registers_at(thread, stub_address(thread->stub, stub_parked));

    write_word(thread, HEADER_FIELD(thread, undo_function), 0);
    tracee_set_registers(&thread->tracee, &registers);
}

/* A thread that waits in the stub for the rest of a transfer moves to the tracer's copy, which has unwind data. */
static void move_to_best_stub(struct borrowed_thread *thread)
{
    int32_t tid = thread->tracee.tid;
    uint64_t pc = registers_get(&thread->registers, REGISTER_PC);
    uint64_t best = stub_is_at(tid, pc, stub_transferred) ? stub_provide(tid) : 0;

    if (best)
        borrowed_thread_move(thread, stub_address(best, stub_transferred));
}

/* The thread cleans up as it would without us. We only take over its last steps, so that the kernel sees the system
 * call that it slept in: a signal that has come meanwhile then interrupts that call, as it would have. */
static void give_back(struct borrowed_thread *thread)
{
    struct tracee *tracee = &thread->tracee;

    for (int attempt = 0; attempt < 2; attempt++) {
        if (thread->header && has_crashed(tracee))
            leave_crashed_call(thread);
        if (run_to(thread, stub_unmapped, true) == ARRIVED)
            break;
        if (tracee->state != TRACEE_STOPPED)
            return;
    }
    move_to_best_stub(thread);
    tracee_run_to_plain_stop(tracee);
    if (tracee_wait(tracee, deadline_in_ms(CALL_TIMEOUT_MS)) != TRACEE_STOPPED)
        return;
    set_signal_mask(thread, thread->signal_mask);
    tracee_set_registers(tracee, &thread->registers);
}

void borrowed_thread_end(struct borrowed_thread *thread)
{
    if (thread->frame && thread->tracee.state == TRACEE_STOPPED)
        give_back(thread);
    tracee_release(&thread->tracee);
}
