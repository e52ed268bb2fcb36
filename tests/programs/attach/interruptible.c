/* A thread sleeps in each call that fails with EINTR after a mere stop, until the input ends. */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>

#include "../scenario.h"

enum { LONG_S = 600 };

static const struct timespec long_time = {.tv_sec = LONG_S};
static int sockets[2];
static int semaphore;
static sigset_t awaited;

static void *wait_for_semaphore(void *unused)
{
    CHECK(semtimedop(semaphore, &(struct sembuf){.sem_op = -1}, 1, &long_time) == 0);
    return unused;
}

static void *wait_for_signal(void *unused)
{
    CHECK(sigtimedwait(&awaited, NULL, &long_time) == SIGUSR1);
    return unused;
}

static void *wait_for_socket(void *unused)
{
    char byte = 0;

    CHECK(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &long_time, sizeof long_time) == 0);
    CHECK(recv(sockets[0], &byte, 1, 0) == 0);
    return unused;
}

int main(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);

    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    semaphore = semget(IPC_PRIVATE, 1, 0600);
    CHECK(semaphore >= 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    CHECK(epoll_ctl(set, EPOLL_CTL_ADD, STDIN_FILENO, &event) == 0);
    pthread_t threads[] = {start_thread(wait_for_semaphore, NULL, 0), start_thread(wait_for_signal, NULL, 0),
                           start_thread(wait_for_socket, NULL, 0)};
    say("done\n");
    CHECK(epoll_wait(set, &event, 1, LONG_S * 1000) == 1);
    CHECK(semop(semaphore, &(struct sembuf){.sem_op = 1}, 1) == 0);
    kill(getpid(), SIGUSR1);
    close(sockets[1]);
    join_threads(threads, LENGTH(threads));
    return semctl(semaphore, 0, IPC_RMID);
}
