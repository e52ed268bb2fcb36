#include "inject/x86_64/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "inject/x86_64/stub.h"
#include "process/proc.h"
#include "process/watch.h"

enum {
    MOST_IN_ONE_CALL = 0x7ffff000, /* the kernel's MAX_RW_COUNT */
    MEMORY_DEVICES = 1,            /* the major number of /dev/zero and /dev/urandom */
    /* With any of these, a call does not wait for all that it was asked for. */
    IMPATIENT_RECEIVE = MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE | MSG_WAITFORONE,
    /* These have had their effect with the first part. */
    ONCE_IN_A_SEND = MSG_FASTOPEN | MSG_ZEROCOPY,
};

enum file_kind { FILE_OTHER, FILE_REGULAR, FILE_PIPE, FILE_DEVICE, FILE_ENDLESS_DEVICE, FILE_SOCKET };

static enum file_kind classify_file(int32_t tid, uint64_t descriptor)
{
    AUTO_FREE char *path = text_format("/proc/%d/fd/%d", tid, (int)descriptor);
    struct stat status;

    if (stat(path, &status) != 0)
        return FILE_OTHER;
    switch (status.st_mode & S_IFMT) {
    case S_IFREG:
        return FILE_REGULAR;
    case S_IFIFO:
        return FILE_PIPE;
    case S_IFSOCK:
        return FILE_SOCKET;
    case S_IFCHR:
        return major(status.st_rdev) == MEMORY_DEVICES ? FILE_ENDLESS_DEVICE : FILE_DEVICE;
    default:
        return FILE_OTHER;
    }
}

/* Returns 0 if it cannot be known, as before Linux 5.6. */
static int find_socket_type(int32_t tid, uint64_t descriptor)
{
    AUTO_CLOSE int copy = process_copy_descriptor((int32_t)proc_status_number(tid, "Tgid"), (int)descriptor);
    int type = 0;

    getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type;
}

/* Takes the part that is done off a call's count, and says whether anything is left. */
static bool shorten(unsigned long long *count, uint64_t done)
{
    if (done >= *count)
        return false;
    *count -= done;
    return true;
}

static bool advance_buffer(struct user_regs_struct *call)
{
    call->rsi += call->rax;
    return shorten(&call->rdx, call->rax);
}

/* The stub goes through the elements one by one, so the program's own list stays as it is. */
static bool advance_vector(int32_t tid, struct user_regs_struct *call, uint64_t address, uint64_t count)
{
    struct iovec elements[IOV_MAX];
    uint64_t done = call->rax;

    if (count > IOV_MAX || !thread_read(tid, address, elements, count * sizeof *elements))
        return false;
    for (size_t index = 0; index < count; index++) {
        if (done < elements[index].iov_len) {
            call->rsi = (uintptr_t)elements[index].iov_base + done;
            call->rdx = elements[index].iov_len - done;
            call->r12 = address + (index + 1) * sizeof *elements;
            call->r13 = count - index - 1;
            return true;
        }
        done -= elements[index].iov_len;
    }
    return false;
}

static void call_on_socket(struct user_regs_struct *call, int number, uint64_t flags)
{
    call->orig_rax = number;
    call->r10 = flags;
    call->r8 = 0;
    call->r9 = 0;
}

/* A socket raises no SIGPIPE in a call that has sent something. */
static bool send_rest(struct user_regs_struct *call, uint64_t flags)
{
    call_on_socket(call, SYS_sendto, (flags & ~(uint64_t)ONCE_IN_A_SEND) | MSG_NOSIGNAL);
    return !(flags & MSG_DONTWAIT);
}

/* A stop does not shorten a write to a regular file. A limit does, and asking for more would raise SIGXFSZ. */
static bool write_rest(int32_t tid, struct user_regs_struct *call)
{
    enum file_kind kind = classify_file(tid, call->rdi);

    if (kind == FILE_SOCKET)
        return send_rest(call, 0);
    call->orig_rax = SYS_write;
    return kind == FILE_PIPE || kind == FILE_DEVICE;
}

static bool waits_for_all(int32_t tid, uint64_t socket, uint64_t flags)
{
    return (flags & MSG_WAITALL) && !(flags & IMPATIENT_RECEIVE) && find_socket_type(tid, socket) == SOCK_STREAM;
}

/* A peek has taken nothing, so it is simply made again. */
static bool repeat_peek(struct user_regs_struct *call)
{
    call->rax = 0;
    return true;
}

static bool receive_rest(int32_t tid, struct user_regs_struct *call)
{
    uint64_t flags = call->r10;

    if (call->rax >= call->rdx || !waits_for_all(tid, call->rdi, flags))
        return false;
    if (flags & MSG_PEEK)
        return repeat_peek(call);
    call_on_socket(call, SYS_recvfrom, flags);
    return advance_buffer(call);
}

/* Control data ends a call early in any case, and the rest would have nowhere to put it. */
static bool receive_rest_of_message(int32_t tid, struct user_regs_struct *call)
{
    uint64_t flags = call->rdx;
    struct msghdr message;
    struct user_regs_struct rest = *call;

    if (!thread_read(tid, call->rsi, &message, sizeof message) || message.msg_control ||
        !advance_vector(tid, &rest, (uintptr_t)message.msg_iov, message.msg_iovlen) ||
        !waits_for_all(tid, call->rdi, flags))
        return false;
    if (flags & MSG_PEEK)
        return repeat_peek(call);
    call_on_socket(&rest, SYS_recvfrom, flags);
    *call = rest;
    return true;
}

static bool send_rest_of_message(int32_t tid, struct user_regs_struct *call)
{
    uint64_t flags = call->rdx;
    struct msghdr message;

    return thread_read(tid, call->rsi, &message, sizeof message) &&
           advance_vector(tid, call, (uintptr_t)message.msg_iov, message.msg_iovlen) && send_rest(call, flags);
}

/* On a stream, the last message that counts as done may be so only in part. */
static bool advance_messages(int32_t tid, struct user_regs_struct *call)
{
    call->rsi += call->rax * sizeof(struct mmsghdr);
    call->rdx = (uint32_t)call->rdx;
    if (!shorten(&call->rdx, call->rax) || (call->r10 & IMPATIENT_RECEIVE))
        return false;
    int type = find_socket_type(tid, call->rdi);
    return type == SOCK_DGRAM || type == SOCK_SEQPACKET;
}

/* Into a pipe, sendfile and splice stop when it is full, so only there is a short result their own. */
static bool takes_all(int32_t tid, uint64_t descriptor)
{
    enum file_kind kind = classify_file(tid, descriptor);

    return kind == FILE_SOCKET || kind == FILE_REGULAR;
}

/* Turns a call into the one for its rest. RAX has the part that is done. Arguments are in RDI, RSI, RDX, R10, R8, R9.
 */
static bool plan_rest(int32_t tid, struct user_regs_struct *call)
{
    switch (call->orig_rax) {
    case SYS_write:
        return advance_buffer(call) && write_rest(tid, call);
    case SYS_writev:
        return advance_vector(tid, call, call->rsi, call->rdx) && write_rest(tid, call);
    case SYS_pwritev2: /* it is writev with an offset of -1 and no flags */
        return (long)call->r10 == -1 && !(int)call->r9 && advance_vector(tid, call, call->rsi, call->rdx) &&
               write_rest(tid, call);
    case SYS_sendto:
        return advance_buffer(call) && send_rest(call, call->r10);
    case SYS_sendmsg:
        return send_rest_of_message(tid, call);
    case SYS_sendmmsg:
        return advance_messages(tid, call);
    case SYS_recvfrom:
        return receive_rest(tid, call);
    case SYS_recvmsg:
        return receive_rest_of_message(tid, call);
    case SYS_recvmmsg: /* with a timeout, that may be what ended it */
        return !call->r8 && advance_messages(tid, call);
    case SYS_sendfile:
        return shorten(&call->r10, call->rax) && takes_all(tid, call->rdi);
    case SYS_splice: /* it takes what its pipe has, and must not wait for more */
        call->r9 |= SPLICE_F_NONBLOCK;
        return shorten(&call->r8, call->rax) && takes_all(tid, call->rdx);
    case SYS_copy_file_range:
        return shorten(&call->r8, call->rax);
    case SYS_read:
        return advance_buffer(call) && classify_file(tid, call->rdi) == FILE_ENDLESS_DEVICE;
    case SYS_getrandom:
        call->rdi += call->rax;
        return shorten(&call->rsi, call->rax);
    default:
        return false;
    }
}

/* Many threads may need it at once, and finding it means reading all the mappings. */
static uint64_t find_continuation(int32_t tid)
{
    static uint64_t known;

    if (known && stub_is_at(tid, known, stub_transferred))
        return known;
    uint64_t stub = stub_provide(tid);
    known = stub ? stub_address(stub, stub_transferred) : 0;
    return known;
}

bool transfer_continue(int32_t tid, struct user_regs_struct *registers)
{
    bool is_in_stub = stub_is_at(tid, registers->rip, stub_transferred);
    struct user_regs_struct rest = *registers;

    if (!is_in_stub) {
        rest.rbx = 0;
        rest.r13 = 0;
    }
    if (rest.rbx + rest.rax >= MOST_IN_ONE_CALL || !plan_rest(tid, &rest))
        return false;
    /* With nothing done, the call itself is the one for the rest. */
    if (!rest.rax)
        return true;
    if (!is_in_stub) {
        rest.rip = find_continuation(tid);
        rest.rsp = stub_push_frame(tid, registers, 0);
        if (!rest.rip || !rest.rsp)
            return false;
    }
    rest.rbx += rest.rax;
    rest.rbp = rest.orig_rax;
    rest.rcx = rest.rip;
    *registers = rest;
    return true;
}
