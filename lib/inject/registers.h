/* All that attaching needs to know of a CPU. No other file in lib/inject names a register or an instruction.
 *
 * A port supplies three files: inject/CPU/registers.c for this header, wire/CPU/stub.h with the stub's code and frame,
 * and elf/CPU/instructions.c. A `tid` below is always a thread that we have stopped with ptrace. */
#pragma once

#include <sys/user.h>

#include "inject/target.h"
#ifdef __x86_64__
#include "wire/x86_64/stub.h"
#endif

enum { MAX_REGISTER_WORDS = 64 };

typedef struct user_regs_struct cpu_registers;
/* The arguments of a function call. There are seven, since libc's syscall takes a number and six more. */
typedef uint64_t call_arguments[WIRE_REGISTER_ARGUMENTS + 1];

extern const struct cpu_traits {
    size_t red_zone;         /* how many bytes below the stack pointer a function may use */
    size_t frame_pc_offset;  /* where a wire_stub_frame has the program counter */
    uintptr_t vector_regset; /* the argument of PTRACE_GETREGSET for the vector state that the stub restores */
} cpu_traits;

enum register_role {
    REGISTER_PC,
    REGISTER_SP,
    REGISTER_THREAD_POINTER,
    REGISTER_CALL_NUMBER, /* these two are the system call's */
    REGISTER_CALL_RESULT,
    REGISTER_DONE_BEFORE, /* these three are the stub's, at stub_transferred */
    REGISTER_NEXT_IOVEC,
    REGISTER_IOVECS_LEFT,
};

struct system_call {
    int64_t number; /* negative if the thread is not in a system call */
    uint64_t arguments[WIRE_REGISTER_ARGUMENTS];
    int64_t result;
};

bool registers_read(int32_t tid, cpu_registers *registers);
bool registers_write(int32_t tid, const cpu_registers *registers);
uint64_t registers_get(const cpu_registers *registers, enum register_role role);
void registers_set(cpu_registers *registers, enum register_role role, uint64_t value);
/* Reads the register that DWARF calls `number`. Fails for one that is not a general register. */
bool registers_get_dwarf(const cpu_registers *registers, size_t number, uint64_t *value);
/* Copies every register that may hold a pointer, the vector registers included. */
void registers_copy_for_scan(int32_t tid, const cpu_registers *registers, uint64_t words[MAX_REGISTER_WORDS]);
/* False for a thread that runs code of another mode, such as 32-bit code. */
bool registers_are_native(const cpu_registers *registers);

struct system_call registers_get_system_call(const cpu_registers *registers);
/* Whether a system call has just ended, and the kernel has set up neither its restart nor a signal handler. */
bool registers_are_leaving_system_call(const cpu_registers *registers);
/* Has the thread make `call` next, with the system call instruction that ends at `end`. */
void registers_start_system_call(cpu_registers *registers, uint64_t end, const struct system_call *call);

/* Has the thread go on at `pc`, outside any system call. The stub will need `header` and `descriptor` afterwards. */
void registers_enter_stub(cpu_registers *registers, uint64_t pc, uint64_t sp, uint64_t header, int descriptor);
/* After registers_enter_stub, makes `pc` the start of a function call. This may write to the stack. */
bool registers_set_up_call(cpu_registers *registers, const struct target *target, const call_arguments arguments,
                           uint64_t return_address);
/* At stub_transferred: adds the result of `call` to the total, and makes `call` the one that has just ended. */
void registers_continue_transfer(cpu_registers *registers, const struct system_call *call);
/* A stub's frame holds the general registers, except for the stack pointer. The others are lost. */
struct wire_stub_frame registers_to_frame(const cpu_registers *registers, uint64_t signal_mask);
cpu_registers registers_from_frame(const struct wire_stub_frame *frame);

enum interrupted_call { INTERRUPTED_NO_CALL, INTERRUPTED_CALL_ENDED, INTERRUPTED_CALL_RESTARTS };

/* If a frame that returns to `pc` and `sp` is a signal handler's, reads the registers that its signal interrupted. */
bool registers_read_signal_frame(cpu_registers *registers, const struct target *target, uint64_t pc, uint64_t sp);
/* Tells from such registers whether the signal came in a system call. The number is known only if the call restarts. */
enum interrupted_call registers_find_interrupted_call(const cpu_registers *registers, struct system_call *call);
/* Whether the first of `count` words on a stack may be the program counter in a signal frame. */
bool registers_may_be_saved_pc(const uint64_t *words, size_t count);
