#include "inject/x86_64/loan.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "inject/x86_64/stub.h"

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

/* The loan's memory has a stack, the scratch memory, the argument for the undo function, and then the header with the
 * vector state. */
enum {
    STACK_SIZE = 1 << 18,
    UNDO_ARGUMENT_SIZE = 64,
    HEADER_OFFSET = STACK_SIZE + LOAN_SCRATCH_SIZE + UNDO_ARGUMENT_SIZE,
    VECTOR_STATE_SIZE = 1 << 16,
    MEMORY_SIZE = HEADER_OFFSET + sizeof(struct wire_stub_borrowing) + VECTOR_STATE_SIZE,
    STACK_ALIGNMENT = 16,
    DIRECTION_FLAG = 1 << 10,
    MAX_ERRNO = 4095,
    /* glibc has each thread change its own user id, and the one that asked holds a lock that dlopen needs. */
    SIGSETXID = 33,
    CALL_TIMEOUT_MS = 30000,
};

/* The kernel answers a fault whose signal is blocked by resetting the program's handler. */
static const uint64_t fault_signals =
    SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE);

enum outcome { ARRIVED, WOULD_WAIT, FAILED };

static bool has_crashed(const struct tracee *tracee)
{
    siginfo_t cause = {0};

    return tracee->signal && (fault_signals & SIGNAL_BIT(tracee->signal)) &&
           ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &cause) == 0 && cause.si_code > 0;
}

static bool is_about_to_wait(const struct user_regs_struct *registers)
{
    return registers->orig_rax == SYS_futex && (registers->rsi & FUTEX_CMD_MASK) == FUTEX_WAIT;
}

/* Lets the thread run until it leaves the stub's system call before `label`. That is its second stop there.
 * After a failure it has crashed, or is gone, or is still running and will go back by itself. */
static enum outcome run_to(struct loan *loan, const uint8_t *label, bool may_wait)
{
    struct tracee *tracee = &loan->tracee;
    uint64_t deadline_ns = deadline_in_ms(CALL_TIMEOUT_MS);

    tracee->signal = 0;
    for (int stops = 0; stops < 2;) {
        tracee_run_to_system_call(tracee);
        if (tracee_wait(tracee, deadline_ns) != TRACEE_STOPPED || has_crashed(tracee))
            return FAILED;
        if (!tracee->at_system_call)
            continue;
        if (!may_wait && is_about_to_wait(&tracee->registers))
            return WOULD_WAIT;
        stops += tracee->registers.rip == stub_address(loan->stub, label);
    }
    return ARRIVED;
}

/* Registers for running our code at `address`. The stub finds what it needs in RBX and R15, which calls preserve. */
static struct user_regs_struct registers_at(const struct loan *loan, uint64_t address)
{
    struct user_regs_struct registers = loan->registers;

    registers.rip = address;
    registers.rsp = loan->scratch - STACK_ALIGNMENT - sizeof(uint64_t);
    registers.rax = 0;
    registers.rbp = 0;
    registers.rbx = loan->header;
    registers.r15 = (uint64_t)loan->descriptor;
    registers.orig_rax = (unsigned long long)-1;
    registers.eflags &= ~(unsigned long long)DIRECTION_FLAG;
    return registers;
}

static bool start_call(struct loan *loan, uint64_t function, const uint64_t *arguments, const uint8_t *return_label)
{
    struct user_regs_struct registers = registers_at(loan, function);
    uint64_t pushed[] = {stub_address(loan->stub, return_label), arguments[WIRE_REGISTER_ARGUMENTS]};

    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.rcx = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    return !loan->failed && target_write(loan->target, registers.rsp, pushed, sizeof pushed) &&
           tracee_set_registers(&loan->tracee, &registers);
}

static int64_t call(struct loan *loan, uint64_t function, const uint64_t *arguments, const uint8_t *return_label)
{
    loan->failed = !start_call(loan, function, arguments, return_label) || run_to(loan, stub_parked, true) != ARRIVED;
    return loan->failed ? -1 : (int64_t)loan->tracee.registers.rdi;
}

int64_t loan_call(struct loan *loan, uint64_t function, const loan_arguments arguments)
{
    return call(loan, function, arguments, stub_returned);
}

int loan_open(struct loan *loan, const loan_arguments arguments)
{
    loan->descriptor = (int)call(loan, loan->functions.syscall, arguments, stub_opened);
    return loan->descriptor;
}

int64_t loan_call_and_give_descriptor(struct loan *loan, uint64_t function, const loan_arguments arguments)
{
    if (!loan->failed)
        loan->descriptor = -1;
    return loan_call(loan, function, arguments);
}

void loan_close(struct loan *loan)
{
    if (loan->descriptor >= 0)
        loan_call_and_give_descriptor(loan, loan->functions.syscall, (loan_arguments){SYS_close, loan->descriptor});
}

bool loan_try_call(struct loan *loan, uint64_t function, const loan_arguments arguments)
{
    enum outcome outcome =
        start_call(loan, function, arguments, stub_returned) ? run_to(loan, stub_parked, false) : FAILED;

    loan->failed = outcome == FAILED;
    if (outcome != WOULD_WAIT)
        return outcome == ARRIVED;
    /* The wait becomes a getpid, since a seccomp filter may kill for a call that is cancelled. */
    struct user_regs_struct registers = registers_at(loan, stub_address(loan->stub, stub_returned));
    registers.orig_rax = SYS_getpid;
    loan->failed = !tracee_set_registers(&loan->tracee, &registers) || run_to(loan, stub_parked, true) != ARRIVED;
    return false;
}

uint64_t loan_put_text(struct loan *loan, const char *text)
{
    loan->failed |=
        strlen(text) >= LOAN_SCRATCH_SIZE || !target_write(loan->target, loan->scratch, text, strlen(text) + 1);
    return loan->scratch;
}

static bool write_word(const struct loan *loan, uint64_t address, uint64_t word)
{
    return target_write(loan->target, address, &word, sizeof word);
}

void loan_set_undo(struct loan *loan, uint64_t function, const void *argument, size_t size)
{
    loan->failed |= size > UNDO_ARGUMENT_SIZE ||
                    !target_write(loan->target, loan->header - UNDO_ARGUMENT_SIZE, argument, size) ||
                    !write_word(loan, loan->header + offsetof(struct wire_stub_borrowing, undo_function), function);
}

void loan_move(struct loan *loan, uint64_t address)
{
    struct tracee moved = {.registers = loan->registers};

    moved.registers.rip = address;
    if (write_word(loan, loan->frame + offsetof(struct wire_stub_frame, rip), tracee_next_registers(&moved).rip))
        loan->registers.rip = address;
}

static bool set_signal_mask(const struct loan *loan, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, loan->tracee.tid, (void *)sizeof mask, &mask) == 0;
}

/* The thread's own stack may be nearly full, so it holds only the frame. Signals are blocked last: by then the thread
 * is on a path that unblocks them. */
static bool start_mapping(struct loan *loan)
{
    struct tracee *tracee = &loan->tracee;
    struct user_regs_struct next = tracee_next_registers(tracee);
    struct user_regs_struct registers = registers_at(loan, stub_address(loan->stub, stub_mapped) - SYSCALL_SIZE);

    if (ptrace(PTRACE_GETSIGMASK, tracee->tid, (void *)sizeof loan->signal_mask, &loan->signal_mask) != 0)
        return false;
    loan->frame = stub_push_frame(tracee->tid, &next, loan->signal_mask);
    registers.rsp = loan->frame;
    registers.rax = SYS_mmap;
    registers.rdi = 0;
    registers.rsi = MEMORY_SIZE;
    registers.rdx = PROT_READ | PROT_WRITE;
    registers.r10 = MAP_PRIVATE | MAP_ANONYMOUS;
    registers.r8 = (uint64_t)-1;
    registers.r9 = 0;
    return loan->frame && tracee_set_registers(tracee, &registers) &&
           set_signal_mask(loan, loan->signal_mask | ~(fault_signals | SIGNAL_BIT(SIGSETXID)));
}

/* No function has run yet, so the vector registers are still the program's. Until errno has been found, the header's
 * own field stands in for it. */
static bool write_header(struct loan *loan, uint64_t memory)
{
    uint64_t address = memory + HEADER_OFFSET;
    struct wire_stub_borrowing header = {
        .undo_argument = address - UNDO_ARGUMENT_SIZE,
        .errno_address = address + offsetof(struct wire_stub_borrowing, errno_value),
        .frame = loan->frame,
        .memory = memory,
        .memory_size = MEMORY_SIZE,
    };
    AUTO_FREE void *vectors = memory_allocate(VECTOR_STATE_SIZE, 1);
    struct iovec state = {vectors, VECTOR_STATE_SIZE};

    if (ptrace(PTRACE_GETREGSET, loan->tracee.tid, (void *)NT_X86_XSTATE, &state) != 0 ||
        !target_write(loan->target, address + sizeof header, vectors, state.iov_len) ||
        !target_write(loan->target, address, &header, sizeof header))
        return false;
    loan->header = address;
    loan->scratch = memory + STACK_SIZE;
    return true;
}

static bool save_errno(struct loan *loan)
{
    int value = 0;

    loan->errno_address = (uint64_t)LOAN_CALL(loan, loan->functions.errno_location, 0);
    return !loan->failed && target_read(loan->target, loan->errno_address, &value, sizeof value) &&
           write_word(loan, loan->header + offsetof(struct wire_stub_borrowing, errno_value), (uint32_t)value) &&
           write_word(loan, loan->header + offsetof(struct wire_stub_borrowing, errno_address), loan->errno_address);
}

enum loan_start loan_begin(struct loan *loan, struct error *error)
{
    loan->registers = loan->tracee.registers;
    loan->descriptor = -1;
    loan->stub = stub_provide(loan->tracee.tid);
    if (!loan->stub) {
        error_set(error, "its code has no room for the injector's; start it with 'memtrackd run' instead");
        return LOAN_NOT_NOW;
    }
    error_set(error, "its thread could not be borrowed, as when its stack is full; try again");
    if (!start_mapping(loan) || run_to(loan, stub_mapped, true) != ARRIVED)
        return LOAN_NOT_NOW;
    uint64_t memory = loan->tracee.registers.rax;
    if (memory >= (uint64_t)-MAX_ERRNO) {
        error_set(error, "it cannot map memory for the tracer: %s; raise its limits", strerror((int)-memory));
        return LOAN_NO_MEMORY;
    }
    return write_header(loan, memory) && save_errno(loan) ? LOAN_STARTED : LOAN_NOT_NOW;
}

/* Takes the thread out of a function that has crashed. The undo function would only crash as well. */
static void leave_crashed_call(struct loan *loan)
{
    struct user_regs_struct registers = registers_at(loan, stub_address(loan->stub, stub_parked));

    write_word(loan, loan->header + offsetof(struct wire_stub_borrowing, undo_function), 0);
    tracee_set_registers(&loan->tracee, &registers);
}

/* A thread that waits in the stub for the rest of a transfer is better off in the tracer's copy, if there is one now.
 */
static void move_to_best_stub(struct loan *loan)
{
    uint64_t best =
        stub_is_at(loan->tracee.tid, loan->registers.rip, stub_transferred) ? stub_provide(loan->tracee.tid) : 0;

    if (best)
        loan_move(loan, stub_address(best, stub_transferred));
}

/* The thread cleans up as it would without us. We only take over its last steps, so that the kernel sees the system
 * call that it slept in: a signal that has come meanwhile then interrupts that call, as it would have. */
static void give_back(struct loan *loan)
{
    struct tracee *tracee = &loan->tracee;

    for (int attempt = 0; attempt < 2; attempt++) {
        if (loan->header && has_crashed(tracee))
            leave_crashed_call(loan);
        if (run_to(loan, stub_unmapped, true) == ARRIVED)
            break;
        if (tracee->state != TRACEE_STOPPED)
            return;
    }
    move_to_best_stub(loan);
    tracee_run_to_plain_stop(tracee);
    if (tracee_wait(tracee, deadline_in_ms(CALL_TIMEOUT_MS)) != TRACEE_STOPPED)
        return;
    set_signal_mask(loan, loan->signal_mask);
    tracee_set_registers(tracee, &loan->registers);
}

void loan_end(struct loan *loan)
{
    if (loan->frame && loan->tracee.state == TRACEE_STOPPED)
        give_back(loan);
    tracee_release(&loan->tracee);
}
