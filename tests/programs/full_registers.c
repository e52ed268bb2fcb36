/* Spins with a value in every register until SIGTERM, and fails if any of its state has changed by then. */
#include <signal.h>

#include "scenario.h"

#ifdef __x86_64__
enum { VECTORS = 16, VECTOR_SIZE = 32, GENERALS = 13, RED_ZONE_WORDS = 16, ROUND_TO_ZERO = 0x7f80, DIRECTION = 0x400 };

struct state {
    uint8_t vectors[VECTORS][VECTOR_SIZE];
    uint64_t generals[GENERALS];
    uint64_t red_zone[RED_ZONE_WORDS];
    uint64_t x87;
    uint64_t mxcsr;
    uint64_t flags;
};

static volatile sig_atomic_t stopping;

void spin(const struct state *before, struct state *after, volatile sig_atomic_t *stop);

/* RSI and RDX keep their arguments. */
__asm__(".pushsection .text\n"
        ".macro each_vector base, store\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    .if \\store\n"
        "    vmovdqu %ymm\\number, 32 * \\number(\\base)\n"
        "    .else\n"
        "    vmovdqu 32 * \\number(\\base), %ymm\\number\n"
        "    .endif\n"
        "    .endr\n"
        ".endm\n"
        "spin:\n"
        "    .irp register, rbx, rbp, r12, r13, r14, r15\n"
        "    push %\\register\n"
        "    .endr\n"
        "    each_vector %rdi, 0\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    mov 616 + 8 * \\number(%rdi), %rax\n"
        "    mov %rax, -128 + 8 * \\number(%rsp)\n"
        "    .endr\n"
        "    fildq 744(%rdi)\n"
        "    ldmxcsr 752(%rdi)\n"
        "    .set place, 512\n"
        "    .irp register, rax, rbx, rcx, rbp, r8, r9, r10, r11, r12, r13, r14, r15, rdi\n"
        "    mov place(%rdi), %\\register\n"
        "    .set place, place + 8\n"
        "    .endr\n"
        "    std\n"
        "    movl $1, (%rdx)\n"
        "1:  cmpl $1, (%rdx)\n"
        "    je 1b\n"
        "    .set place, 512\n"
        "    .irp register, rax, rbx, rcx, rbp, r8, r9, r10, r11, r12, r13, r14, r15, rdi\n"
        "    mov %\\register, place(%rsi)\n"
        "    .set place, place + 8\n"
        "    .endr\n"
        "    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
        "    mov -128 + 8 * \\number(%rsp), %rax\n"
        "    mov %rax, 616 + 8 * \\number(%rsi)\n"
        "    .endr\n"
        "    each_vector %rsi, 1\n"
        "    fistpq 744(%rsi)\n"
        "    stmxcsr 752(%rsi)\n"
        "    pushf\n"
        "    popq 760(%rsi)\n"
        "    cld\n"
        "    .irp register, r15, r14, r13, r12, rbp, rbx\n"
        "    pop %\\register\n"
        "    .endr\n"
        "    ret\n"
        ".popsection\n");

/* SIGALRM comes every millisecond until the spinning has begun. */
static void on_signal(int number)
{
    if (number == SIGTERM) {
        stopping = 2;
    } else if (stopping) {
        ualarm(0, 0);
        signal(SIGALRM, SIG_IGN);
        say("done\n");
    }
}

int main(void)
{
    static struct state before;
    static struct state after;
    struct sigaction action = {.sa_handler = on_signal};
    sigset_t blocked;
    sigset_t found;
    siginfo_t information;

    for (size_t index = 0; index < sizeof before; index++)
        ((uint8_t *)&before)[index] = (uint8_t)(index * 7 + index / 251 + 1);
    before.mxcsr = ROUND_TO_ZERO;
    before.flags = DIRECTION;
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigaddset(&blocked, SIGRTMIN);
    sigaddset(&blocked, SIGSEGV);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    sigaction(SIGSEGV, &action, NULL);
    raise(SIGUSR1);
    sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = LEAKS});
    ualarm(1000, 1000);
    errno = EXDEV;
    spin(&before, &after, &stopping);
    CHECK(errno == EXDEV);
    after.flags &= DIRECTION;
    CHECK(memcmp(&before, &after, sizeof before) == 0);
    sigprocmask(SIG_SETMASK, NULL, &found);
    for (int number = 1; number <= SIGRTMAX; number++)
        CHECK(sigismember(&found, number) == sigismember(&blocked, number));
    CHECK(signal(SIGSEGV, SIG_DFL) == on_signal);
    CHECK(sigtimedwait(&blocked, NULL, &(struct timespec){0}) == SIGUSR1);
    CHECK(sigtimedwait(&blocked, &information, &(struct timespec){0}) == SIGRTMIN && information.si_int == LEAKS);
    CHECK(sigtimedwait(&blocked, NULL, &(struct timespec){0}) == -1);
    LEAK(LEAKS, 62); /* @leak */
    return 0;
}
#else
int main(void)
{
    return CHECK_FAILED;
}
#endif
