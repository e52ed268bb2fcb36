#include "inject/partial_io.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "inject/stub.h"
#include "process/proc.h"
#include "process/watch.h"

enum {
    MOST_IN_ONE_CALL = 0x7ffff000, /* the kernel's MAX_RW_COUNT */
    MEMORY_DEVICES = 1,            /* the major number of /dev/zero and /dev/urandom */
    /* With any of these, a call does not wait for all that it was asked for. */
    NON_WAITING_FLAGS = MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE | MSG_WAITFORONE,
    /* These have had their effect with the first part, and are left out of the call for the rest. */
    FIRST_SEND_FLAGS = MSG_FASTOPEN | MSG_ZEROCOPY,
};

/* The positions of arguments. The first six are those of sendto, which most other calls share as far as they go. */
enum { DESCRIPTOR, BUFFER, COUNT, FLAGS, PEER, PEER_SIZE };
enum { MESSAGE_FLAGS = 2, RECVMMSG_TIMEOUT = 4, PWRITEV_OFFSET = 3, PWRITEV_FLAGS = 5, SENDFILE_COUNT = 3 };
enum { SPLICE_OUTPUT = 2, SPLICE_COUNT = 4, SPLICE_FLAGS = 5, GETRANDOM_BUFFER = 0, GETRANDOM_COUNT = 1 };

struct transfer {
    int32_t tid;
    struct system_call call; /* its result is the part that is done */
    cpu_registers registers;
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

/* Returns 0 if the type cannot be known, as before Linux 5.6. */
static int find_socket_type(int32_t tid, uint64_t descriptor)
{
    AUTO_CLOSE int copy = process_copy_descriptor((int32_t)proc_status_number(tid, "Tgid"), (int)descriptor);
    int type = 0;

    getsockopt(copy, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type;
}

/* Takes the part that is done off one of the call's arguments, a count. Returns whether anything is left. */
static bool shorten(struct system_call *call, size_t argument)
{
    if ((uint64_t)call->result >= call->arguments[argument])
        return false;
    call->arguments[argument] -= (uint64_t)call->result;
    return true;
}

static bool advance_buffer(struct system_call *call)
{
    call->arguments[BUFFER] += (uint64_t)call->result;
    return shorten(call, COUNT);
}

/* Makes the rest of the current iovec the call's buffer. The stub then goes through the later ones one by one, so the
 * program's own list stays as it is. */
static bool advance_vector(struct transfer *rest, uint64_t address, uint64_t count)
{
    struct iovec elements[IOV_MAX];
    uint64_t done = (uint64_t)rest->call.result;

    if (count > IOV_MAX || !proc_read_memory(rest->tid, address, elements, count * sizeof *elements))
        return false;
    for (size_t index = 0; index < count; index++) {
        if (done < elements[index].iov_len) {
            rest->call.arguments[BUFFER] = (uintptr_t)elements[index].iov_base + done;
            rest->call.arguments[COUNT] = elements[index].iov_len - done;
            registers_set(&rest->registers, REGISTER_NEXT_IOVEC, address + (index + 1) * sizeof *elements);
            registers_set(&rest->registers, REGISTER_IOVECS_LEFT, count - index - 1);
            return true;
        }
        done -= elements[index].iov_len;
    }
    return false;
}

/* For sendmsg and recvmsg. Control data ends a receive early in any case, and the rest would have nowhere to put it. */
static bool advance_message(struct transfer *rest)
{
    struct msghdr message;

    return proc_read_memory(rest->tid, rest->call.arguments[BUFFER], &message, sizeof message) &&
           !(rest->call.number == SYS_recvmsg && message.msg_control) &&
           advance_vector(rest, (uintptr_t)message.msg_iov, message.msg_iovlen);
}

/* For sendmmsg and recvmmsg. On a stream, the last message that counts as done may be only partly done. */
static bool advance_messages(int32_t tid, struct system_call *call)
{
    call->arguments[BUFFER] += (uint64_t)call->result * sizeof(struct mmsghdr);
    call->arguments[COUNT] = (uint32_t)call->arguments[COUNT];
    if (!shorten(call, COUNT) || (call->arguments[FLAGS] & NON_WAITING_FLAGS))
        return false;
    int type = find_socket_type(tid, call->arguments[DESCRIPTOR]);
    return type == SOCK_DGRAM || type == SOCK_SEQPACKET;
}

static void make_socket_call(struct system_call *call, int number, uint64_t flags)
{
    call->number = number;
    call->arguments[FLAGS] = flags;
    call->arguments[PEER] = 0;
    call->arguments[PEER_SIZE] = 0;
}

/* A socket raises no SIGPIPE in a call that has sent something, so the call for the rest must not raise one either. */
static bool send_rest(struct system_call *call, uint64_t flags)
{
    make_socket_call(call, SYS_sendto, (flags & ~(uint64_t)FIRST_SEND_FLAGS) | MSG_NOSIGNAL);
    return !(flags & MSG_DONTWAIT);
}

/* A stop does not shorten a write to a regular file. A limit does, and asking for more would raise SIGXFSZ. */
static bool write_rest(int32_t tid, struct system_call *call)
{
    enum file_kind kind = classify_file(tid, call->arguments[DESCRIPTOR]);

    if (kind == FILE_SOCKET)
        return send_rest(call, 0);
    call->number = SYS_write;
    return kind == FILE_PIPE || kind == FILE_DEVICE;
}

/* Only MSG_WAITALL on a stream waits for the rest. A peek has taken nothing, so none of it counts as done. */
static bool receive_rest(int32_t tid, struct system_call *call, uint64_t flags)
{
    if (!(flags & MSG_WAITALL) || (flags & NON_WAITING_FLAGS) ||
        find_socket_type(tid, call->arguments[DESCRIPTOR]) != SOCK_STREAM)
        return false;
    if (flags & MSG_PEEK)
        call->result = 0;
    make_socket_call(call, SYS_recvfrom, flags);
    return true;
}

/* Into a pipe, sendfile and splice return early by themselves when it is full. Elsewhere, the stop cut them short. */
static bool takes_all(int32_t tid, uint64_t descriptor)
{
    enum file_kind kind = classify_file(tid, descriptor);

    return kind == FILE_SOCKET || kind == FILE_REGULAR;
}

/* Turns the call into the one for its rest. Returns false if the call would have ended here even without the stop. */
static bool plan_rest(struct transfer *rest)
{
    struct system_call *call = &rest->call;
    uint64_t *arguments = call->arguments;
    uint64_t message_flags = arguments[MESSAGE_FLAGS];
    int32_t tid = rest->tid;

    switch (call->number) {
    case SYS_write:
        return advance_buffer(call) && write_rest(tid, call);
    case SYS_writev:
        return advance_vector(rest, arguments[BUFFER], arguments[COUNT]) && write_rest(tid, call);
    case SYS_pwritev2: /* with an offset of -1 and no flags, this is writev */
        return (long)arguments[PWRITEV_OFFSET] == -1 && !(int)arguments[PWRITEV_FLAGS] &&
               advance_vector(rest, arguments[BUFFER], arguments[COUNT]) && write_rest(tid, call);
    case SYS_sendto:
        return advance_buffer(call) && send_rest(call, arguments[FLAGS]);
    case SYS_sendmsg:
        return advance_message(rest) && send_rest(call, message_flags);
    case SYS_sendmmsg:
        return advance_messages(tid, call);
    case SYS_recvfrom:
        return advance_buffer(call) && receive_rest(tid, call, arguments[FLAGS]);
    case SYS_recvmsg:
        return advance_message(rest) && receive_rest(tid, call, message_flags);
    case SYS_recvmmsg: /* if it has a timeout, the timeout may be what ended it */
        return !arguments[RECVMMSG_TIMEOUT] && advance_messages(tid, call);
    case SYS_sendfile:
        return shorten(call, SENDFILE_COUNT) && takes_all(tid, arguments[DESCRIPTOR]);
    case SYS_splice: /* it takes only what its pipe has, so the rest must not wait for more */
        arguments[SPLICE_FLAGS] |= SPLICE_F_NONBLOCK;
        return shorten(call, SPLICE_COUNT) && takes_all(tid, arguments[SPLICE_OUTPUT]);
    case SYS_copy_file_range: /* it has the arguments of splice */
        return shorten(call, SPLICE_COUNT);
    case SYS_read:
        return advance_buffer(call) && classify_file(tid, arguments[DESCRIPTOR]) == FILE_ENDLESS_DEVICE;
    case SYS_getrandom:
        arguments[GETRANDOM_BUFFER] += (uint64_t)call->result;
        return shorten(call, GETRANDOM_COUNT);
    default:
        return false;
    }
}

/* Finds stub_transferred. The address is kept, since many threads may need it and a search reads all the mappings. */
static uint64_t find_continuation(int32_t tid)
{
    static uint64_t known;

    if (known && stub_is_at(tid, known, stub_transferred))
        return known;
    uint64_t stub = stub_provide(tid);
    known = stub ? stub_address(stub, stub_transferred) : 0;
    return known;
}

bool partial_io_continue(int32_t tid, cpu_registers *registers)
{
    bool is_in_stub = stub_is_at(tid, registers_get(registers, REGISTER_PC), stub_transferred);
    struct transfer rest = {tid, registers_get_system_call(registers), *registers};

    if (!is_in_stub) {
        registers_set(&rest.registers, REGISTER_DONE_BEFORE, 0);
        registers_set(&rest.registers, REGISTER_IOVECS_LEFT, 0);
    }
    uint64_t done = registers_get(&rest.registers, REGISTER_DONE_BEFORE) + (uint64_t)rest.call.result;
    if (done >= MOST_IN_ONE_CALL || !plan_rest(&rest))
        return false;
    /* With nothing done, the original call is simply made again. */
    if (!rest.call.result)
        return true;
    if (!is_in_stub) {
        uint64_t continuation = find_continuation(tid);
        uint64_t frame = stub_push_frame(tid, registers, 0);

        if (!continuation || !frame)
            return false;
        registers_set(&rest.registers, REGISTER_PC, continuation);
        registers_set(&rest.registers, REGISTER_SP, frame);
    }
    registers_continue_transfer(&rest.registers, &rest.call);
    *registers = rest.registers;
    return true;
}
