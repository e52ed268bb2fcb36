/* transfers CALL DESCRIPTOR [thread]: moves the contents of the file "data" through DESCRIPTOR in one call, and prints
 * what that returned. With "thread", another thread makes the call, and a byte of input cancels it.
 * SIGUSR1 has a handler. */
#include <fcntl.h>
#include <signal.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "../scenario.h"

enum { PIECES = 64, PIPE_SIZE = 1 << 20 };

static const char *call;
static int descriptor;
static int file;
static char *data;
static size_t size;
static struct iovec pieces[PIECES];
static struct iovec gapped_pieces[2 * PIECES]; /* every other one is empty */
static struct mmsghdr messages[PIECES];

static ssize_t splice_all(void)
{
    int ends[2];

    CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE) >= (int)size);
    CHECK(write(ends[1], data, size) == (ssize_t)size);
    /* It asks for more than there is, and must not wait for that. */
    return splice(ends[0], NULL, descriptor, NULL, 2 * size, 0);
}

static ssize_t send_all(void)
{
    if (is(call, "write"))
        return write(descriptor, data, size);
    if (is(call, "writev"))
        return writev(descriptor, gapped_pieces, LENGTH(gapped_pieces));
    if (is(call, "send"))
        return send(descriptor, data, size, 0);
    if (is(call, "sendmsg"))
        return sendmsg(descriptor, &(struct msghdr){.msg_iov = gapped_pieces, .msg_iovlen = LENGTH(gapped_pieces)}, 0);
    if (is(call, "sendmmsg"))
        return sendmmsg(descriptor, messages, PIECES, 0) * (ssize_t)(size / PIECES);
    if (is(call, "sendfile"))
        return sendfile(descriptor, file, &(off_t){0}, size);
    return splice_all();
}

static ssize_t receive_all(void)
{
    if (is(call, "recv"))
        return recv(descriptor, data, size, MSG_WAITALL);
    if (is(call, "recv-peek"))
        return recv(descriptor, data, size, MSG_WAITALL | MSG_PEEK);
    if (is(call, "recvmsg-peek"))
        return recvmsg(descriptor, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = PIECES}, MSG_WAITALL | MSG_PEEK);
    if (is(call, "recvmmsg"))
        return recvmmsg(descriptor, messages, PIECES, 0, NULL) * (ssize_t)(size / PIECES);
    return recvmsg(descriptor, &(struct msghdr){.msg_iov = gapped_pieces, .msg_iovlen = LENGTH(gapped_pieces)},
                   MSG_WAITALL);
}

static void say_unwound(void *unused)
{
    (void)unused;
    say("unwound\n");
}

static void *transfer(void *unused)
{
    bool receives = strstr(call, "recv");
    char *expected = map_pages(size);
    ssize_t result = 0;

    CHECK(pread(file, receives ? expected : data, size, 0) == (ssize_t)size);
    pthread_cleanup_push(say_unwound, NULL);
    say("done\n");
    errno = EXDEV;
    result = receives ? receive_all() : send_all();
    pthread_cleanup_pop(false);
    CHECK(errno == EXDEV);
    CHECK(!receives || memcmp(data, expected, (size_t)result) == 0);
    close(descriptor);
    printf("%zd\n", result);
    return unused;
}

static void do_nothing(int number)
{
    (void)number;
}

int main(int count, char **arguments)
{
    struct stat status;
    char byte = 0;

    file = open("data", O_RDONLY);
    CHECK(count > 2 && fstat(file, &status) == 0);
    call = arguments[1];
    descriptor = (int)strtol(arguments[2], NULL, 10);
    size = (size_t)status.st_size;
    data = map_pages(size);
    for (size_t index = 0; index < PIECES; index++) {
        pieces[index] = (struct iovec){data + index * (size / PIECES), size / PIECES};
        gapped_pieces[2 * index] = pieces[index];
        messages[index].msg_hdr = (struct msghdr){.msg_iov = &pieces[index], .msg_iovlen = 1};
    }
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    if (count == 3) {
        transfer(NULL);
        return 0;
    }
    pthread_t thread = start_thread(transfer, NULL, 0);
    if (read(STDIN_FILENO, &byte, 1) == 1)
        pthread_cancel(thread);
    join_thread(thread);
    return 0;
}
