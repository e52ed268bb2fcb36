/* An interpreter that tries a seccomp filter on the tracer's system calls before they are made. The tracer uses it when
 * a program installs a filter, and the injector for the filters that a process already has. */
#pragma once

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#include "wire/cpu.h"

/* Every system call that the tracer and the injector make in a process, or cause the kernel to make there. A process
 * that has called mlockall also gets the calls that lock and unlock memory. */
// clang-format off
#define FILTER_TRACER_CALLS(X) \
    X(clock_gettime) X(close) X(connect) X(exit_group) X(faccessat) X(fcntl) X(ftruncate) X(futex) X(getcwd) \
    X(getdents64) X(getpid) X(getppid) X(getsockopt) X(gettid) X(madvise) X(memfd_create) X(mmap) X(mprotect) \
    X(mremap) X(munmap) X(newfstatat) X(openat) X(pipe2) X(ppoll) X(prctl) X(pread64) X(prlimit64) X(read) \
    X(readlinkat) X(recvfrom) X(restart_syscall) X(rt_sigaction) X(rt_sigprocmask) X(rt_sigreturn) X(sendmsg) \
    X(sendto) X(setsockopt) X(sigaltstack) X(socket) X(socketpair) X(tgkill) X(unlinkat) X(utimensat) X(write)
// clang-format on

/* From the best to the worst. */
enum filter_verdict { FILTER_ALLOWS, FILTER_REFUSES, FILTER_KILLS };

/* A value that is not known. A filter's values have 32 bits, so this cannot be one of them. */
#define FILTER_UNKNOWN UINT64_MAX

struct filter_call {
    struct seccomp_data data;
    uint8_t known_arguments; /* a bit for each known argument; the rest and the caller's address are unknown */
};

struct filter_run {
    uint64_t accumulator;
    uint64_t index;
    uint64_t memory[BPF_MEMWORDS];
    /* The outcomes to assume for tests of unknown values, from the highest bit down, and how many have been used. */
    uint64_t guesses;
    unsigned guess_count;
};

static inline uint64_t filter_load(const struct filter_call *call, uint32_t offset)
{
    size_t argument = (offset - offsetof(struct seccomp_data, args)) / sizeof(uint64_t);
    uint32_t word = 0;

    if (offset > sizeof call->data - sizeof word)
        return FILTER_UNKNOWN;
    if (offset >= offsetof(struct seccomp_data, instruction_pointer) &&
        (offset < offsetof(struct seccomp_data, args) || !(call->known_arguments >> argument & 1)))
        return FILTER_UNKNOWN;
    memcpy(&word, (const char *)&call->data + offset, sizeof word);
    return word;
}

static inline uint64_t filter_fetch(const struct filter_run *run, const struct filter_call *call,
                                    const struct sock_filter *step)
{
    switch (BPF_MODE(step->code)) {
    case BPF_ABS:
        return filter_load(call, step->k);
    case BPF_MEM:
        return run->memory[step->k % BPF_MEMWORDS];
    case BPF_LEN:
        return sizeof call->data;
    default:
        return step->k;
    }
}

/* Filters mask their values and seldom do more, so the result of anything else counts as unknown. */
static inline uint64_t filter_compute(uint16_t operation, uint64_t left, uint64_t right)
{
    if (operation == BPF_AND && (!left || !right))
        return 0;
    if (operation != BPF_AND || left == FILTER_UNKNOWN || right == FILTER_UNKNOWN)
        return FILTER_UNKNOWN;
    return left & right;
}

static inline bool filter_test(struct filter_run *run, uint16_t operation, uint64_t operand)
{
    enum { HIGHEST_BIT = 63 };

    if (run->accumulator == FILTER_UNKNOWN || operand == FILTER_UNKNOWN)
        return run->guesses >> (HIGHEST_BIT - run->guess_count++ % (HIGHEST_BIT + 1)) & 1;
    switch (operation) {
    case BPF_JEQ:
        return run->accumulator == operand;
    case BPF_JGT:
        return run->accumulator > operand;
    case BPF_JGE:
        return run->accumulator >= operand;
    default:
        return run->accumulator & operand;
    }
}

static inline enum filter_verdict filter_judge_action(uint64_t value)
{
    uint32_t action = (uint32_t)value & SECCOMP_RET_ACTION_FULL;

    if (value == FILTER_UNKNOWN)
        return FILTER_KILLS;
    if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
        return FILTER_ALLOWS;
    return action >= SECCOMP_RET_ERRNO && action < SECCOMP_RET_ALLOW ? FILTER_REFUSES : FILTER_KILLS;
}

static inline enum filter_verdict filter_run_once(struct filter_run *run, const struct sock_fprog *filter,
                                                  const struct filter_call *call)
{
    for (size_t position = 0; position < filter->len; position++) {
        const struct sock_filter *step = &filter->filter[position];
        uint64_t operand = BPF_SRC(step->code) == BPF_X ? run->index : step->k;

        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
            run->accumulator = filter_fetch(run, call, step);
            break;
        case BPF_LDX:
            run->index = filter_fetch(run, call, step);
            break;
        case BPF_ST:
        case BPF_STX:
            run->memory[step->k % BPF_MEMWORDS] = BPF_CLASS(step->code) == BPF_ST ? run->accumulator : run->index;
            break;
        case BPF_ALU:
            run->accumulator = filter_compute(BPF_OP(step->code), run->accumulator, operand);
            break;
        case BPF_JMP:
            if (BPF_OP(step->code) == BPF_JA)
                position += step->k;
            else
                position += filter_test(run, BPF_OP(step->code), operand) ? step->jt : step->jf;
            break;
        case BPF_RET:
            return filter_judge_action(BPF_RVAL(step->code) == BPF_A ? run->accumulator : step->k);
        default:
            if (BPF_MISCOP(step->code) == BPF_TAX)
                run->index = run->accumulator;
            else
                run->accumulator = run->index;
        }
    }
    return FILTER_KILLS;
}

/* Returns the worst that can happen to the call, over every path through the filter. Too many paths count as a kill. */
static inline enum filter_verdict filter_judge(const struct sock_fprog *filter, const struct filter_call *call)
{
    enum { MOST_GUESSES = 64, MOST_WAYS = 1024 };
    enum filter_verdict worst = FILTER_ALLOWS;
    uint64_t guesses = 0;

    for (int way = 0; way < MOST_WAYS; way++) {
        struct filter_run run = {.guesses = guesses};
        enum filter_verdict verdict = filter_run_once(&run, filter, call);

        if (verdict == FILTER_KILLS || run.guess_count > MOST_GUESSES)
            return FILTER_KILLS;
        worst = verdict > worst ? verdict : worst;
        /* Adding one at the last guess that was used gives the next path. After the last path, the sum wraps to 0. */
        guesses = run.guess_count ? guesses + (UINT64_C(1) << (MOST_GUESSES - run.guess_count)) : 0;
        if (!guesses)
            return worst;
    }
    return FILTER_KILLS;
}

/* A call with any arguments. */
static inline struct filter_call filter_any_call(long number)
{
    return (struct filter_call){.data = {.nr = (int)number, .arch = FILTER_ARCHITECTURE}};
}

static inline enum filter_verdict filter_judge_any(const struct sock_fprog *filter, long number)
{
    struct filter_call call = filter_any_call(number);

    return filter_judge(filter, &call);
}

/* The name of one of the tracer's calls that the filter might kill for, or NULL. */
static inline const char *filter_find_fatal_call(const struct sock_fprog *filter)
{
#define FILTER_ENTRY(name) {#name, SYS_##name},
    static const struct {
        const char *name;
        int number;
    } calls[] = {FILTER_TRACER_CALLS(FILTER_ENTRY)};
#undef FILTER_ENTRY

    for (size_t index = 0; index < sizeof calls / sizeof *calls; index++)
        if (filter_judge_any(filter, calls[index].number) == FILTER_KILLS)
            return calls[index].name;
    return NULL;
}
