#include "inject/registers.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum { SYSCALL_SIZE = 2, USER_CODE_SEGMENT = 0x33, DIRECTION_FLAG = 1 << 10 };

const struct cpu_traits cpu_traits = {
    .red_zone = 128, .frame_pc_offset = offsetof(struct wire_stub_frame, rip), .vector_regset = NT_X86_XSTATE};

static const size_t role_offsets[] = {
    [REGISTER_PC] = offsetof(cpu_registers, rip),
    [REGISTER_SP] = offsetof(cpu_registers, rsp),
    [REGISTER_THREAD_POINTER] = offsetof(cpu_registers, fs_base),
    [REGISTER_CALL_NUMBER] = offsetof(cpu_registers, orig_rax),
    [REGISTER_CALL_RESULT] = offsetof(cpu_registers, rax),
    [REGISTER_DONE_BEFORE] = offsetof(cpu_registers, rbx),
    [REGISTER_NEXT_IOVEC] = offsetof(cpu_registers, r12),
    [REGISTER_IOVECS_LEFT] = offsetof(cpu_registers, r13),
};

/* Initializes cpu_registers or a wire_stub_frame from the other, or from a sigcontext. Their fields share names. */
#define GENERAL_REGISTERS_OF(from)                                                                      \
    .rax = (from)->rax, .rbx = (from)->rbx, .rcx = (from)->rcx, .rdx = (from)->rdx, .rsi = (from)->rsi, \
    .rdi = (from)->rdi, .rbp = (from)->rbp, .r8 = (from)->r8, .r9 = (from)->r9, .r10 = (from)->r10,     \
    .r11 = (from)->r11, .r12 = (from)->r12, .r13 = (from)->r13, .r14 = (from)->r14, .r15 = (from)->r15, \
    .rip = (from)->rip

bool registers_read(int32_t tid, cpu_registers *registers)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0;
}

bool registers_write(int32_t tid, const cpu_registers *registers)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, registers) == 0;
}

uint64_t registers_get(const cpu_registers *registers, enum register_role role)
{
    return *(const unsigned long long *)((const char *)registers + role_offsets[role]);
}

void registers_set(cpu_registers *registers, enum register_role role, uint64_t value)
{
    *(unsigned long long *)((char *)registers + role_offsets[role]) = value;
}

bool registers_get_dwarf(const cpu_registers *from, size_t number, uint64_t *value)
{
    const uint64_t in_dwarf_order[] = {from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
                                       from->rbp, from->rsp, from->r8,  from->r9,  from->r10, from->r11,
                                       from->r12, from->r13, from->r14, from->r15, from->rip};

    if (number >= ARRAY_LENGTH(in_dwarf_order))
        return false;
    *value = in_dwarf_order[number];
    return true;
}

void registers_copy_for_scan(int32_t tid, const cpu_registers *registers, uint64_t words[MAX_REGISTER_WORDS])
{
    struct user_fpregs_struct vectors = {0};

    _Static_assert(sizeof *registers + sizeof vectors.xmm_space <= MAX_REGISTER_WORDS * sizeof *words, "they all fit");
    ptrace(PTRACE_GETFPREGS, tid, NULL, &vectors);
    memcpy(mempcpy(words, registers, sizeof *registers), vectors.xmm_space, sizeof vectors.xmm_space);
}

bool registers_are_native(const cpu_registers *registers)
{
    return registers->cs == USER_CODE_SEGMENT;
}

struct system_call registers_get_system_call(const cpu_registers *from)
{
    return (struct system_call){
        (int64_t)from->orig_rax, {from->rdi, from->rsi, from->rdx, from->r10, from->r8, from->r9}, (int64_t)from->rax};
}

static void set_system_call_arguments(cpu_registers *registers, const uint64_t *arguments)
{
    registers->rdi = arguments[0];
    registers->rsi = arguments[1];
    registers->rdx = arguments[2];
    registers->r10 = arguments[3];
    registers->r8 = arguments[4];
    registers->r9 = arguments[5];
}

/* SYSCALL leaves its return address in RCX. RIP differs from it once the kernel has set up a restart or a handler. */
bool registers_are_leaving_system_call(const cpu_registers *registers)
{
    return (long)registers->orig_rax >= 0 && registers_are_native(registers) && registers->rcx == registers->rip;
}

void registers_start_system_call(cpu_registers *registers, uint64_t end, const struct system_call *call)
{
    set_system_call_arguments(registers, call->arguments);
    registers->rax = (uint64_t)call->number;
    registers->rip = end - SYSCALL_SIZE;
}

/* The stub finds what it needs in RBX and R15, which function calls preserve. */
void registers_enter_stub(cpu_registers *registers, uint64_t pc, uint64_t sp, uint64_t header, int descriptor)
{
    registers->rip = pc;
    registers->rsp = sp;
    registers->rax = 0;
    registers->rbp = 0;
    registers->rbx = header;
    registers->r15 = (uint64_t)descriptor;
    registers->orig_rax = (unsigned long long)-1;
    registers->eflags &= ~(unsigned long long)DIRECTION_FLAG;
}

/* A function takes its arguments where a system call does, but the fourth in RCX and the seventh on the stack. A word
 * of padding keeps the stack aligned to 16 bytes above the return address. */
bool registers_set_up_call(cpu_registers *registers, const struct target *target, const call_arguments arguments,
                           uint64_t return_address)
{
    const uint64_t pushed[] = {return_address, arguments[WIRE_REGISTER_ARGUMENTS], 0};

    set_system_call_arguments(registers, arguments);
    registers->rcx = arguments[3];
    registers->rsp -= sizeof pushed;
    return target_write(target, registers->rsp, pushed, sizeof pushed);
}

void registers_continue_transfer(cpu_registers *registers, const struct system_call *call)
{
    set_system_call_arguments(registers, call->arguments);
    registers->orig_rax = (uint64_t)call->number;
    registers->rbp = (uint64_t)call->number;
    registers->rbx += (uint64_t)call->result;
    registers->rcx = registers->rip;
}

struct wire_stub_frame registers_to_frame(const cpu_registers *registers, uint64_t signal_mask)
{
    return (struct wire_stub_frame){GENERAL_REGISTERS_OF(registers), .flags = registers->eflags,
                                    .signal_mask = signal_mask};
}

cpu_registers registers_from_frame(const struct wire_stub_frame *frame)
{
    return (cpu_registers){GENERAL_REGISTERS_OF(frame), .eflags = frame->flags};
}

/* A handler returns to a call of rt_sigreturn, with the stack pointer at the context that the kernel has saved. */
bool registers_read_signal_frame(cpu_registers *registers, const struct target *target, uint64_t pc, uint64_t sp)
{
    static const uint8_t sigreturn[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
    uint8_t code[sizeof sigreturn];
    struct sigcontext saved;

    if (!target_read(target, pc, code, sizeof code) || memcmp(code, sigreturn, sizeof code) != 0 ||
        !target_read(target, sp + offsetof(ucontext_t, uc_mcontext), &saved, sizeof saved))
        return false;
    *registers = (cpu_registers){GENERAL_REGISTERS_OF(&saved), .rsp = saved.rsp};
    return true;
}

/* A signal frame does not say whether there was a system call, but SYSCALL leaves its return address in RCX.
 * For a restart, the kernel has moved RIP back to the instruction and put the call's number into RAX. */
enum interrupted_call registers_find_interrupted_call(const cpu_registers *registers, struct system_call *call)
{
    *call = registers_get_system_call(registers);
    call->number = (int64_t)registers->rax;
    if (registers->rcx == registers->rip + SYSCALL_SIZE)
        return INTERRUPTED_CALL_RESTARTS;
    return registers->rcx == registers->rip ? INTERRUPTED_CALL_ENDED : INTERRUPTED_NO_CALL;
}

/* A signal frame has RIP, then the flags, and then the code segment. */
bool registers_may_be_saved_pc(const uint64_t *words, size_t count)
{
    return count > 2 && (uint16_t)words[2] == USER_CODE_SEGMENT;
}
