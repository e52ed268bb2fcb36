#include "process/credentials.h"

#include <errno.h>
#include <sys/syscall.h>

enum { UNCHANGED = -1 };

/* The thread's own identity, while it has assumed another. Raw system calls change it, as libc's change all threads. */
static __thread struct {
    bool assumed;
    gid_t gid;
    gid_t *groups;
    int group_count;
} own;

void credentials_init(struct credentials *credentials, const struct ucred *peer, int socket)
{
    struct ucred connector;
    socklen_t size = sizeof connector;

    *credentials = (struct credentials){.uid = peer->uid, .gid = peer->gid};
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &connector, &size) != 0 || connector.uid != peer->uid)
        return;
    size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    VECTOR_RESERVE(&credentials->groups, size / sizeof(gid_t));
    if (size && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, credentials->groups.items, &size) == 0)
        credentials->groups.count = size / sizeof(gid_t);
}

void credentials_copy(struct credentials *copy, const struct credentials *original)
{
    *copy = (struct credentials){.uid = original->uid, .gid = original->gid};
    VECTOR_EACH (group, &original->groups)
        *VECTOR_ADD(&copy->groups) = *group;
}

void credentials_deinit(struct credentials *credentials)
{
    VECTOR_FREE(&credentials->groups);
}

bool credentials_assume(const struct credentials *credentials)
{
    if (!credentials || credentials->uid == 0 || geteuid() != 0)
        return true;
    own.assumed = true;
    own.gid = getegid();
    own.groups = memory_allocate((size_t)getgroups(0, NULL), sizeof(gid_t));
    own.group_count = getgroups(getgroups(0, NULL), own.groups);
    if (syscall(SYS_setgroups, credentials->groups.count, credentials->groups.items) == 0 &&
        syscall(SYS_setresgid, UNCHANGED, credentials->gid, UNCHANGED) == 0 &&
        syscall(SYS_setresuid, UNCHANGED, credentials->uid, UNCHANGED) == 0)
        return true;
    credentials_drop();
    return false;
}

void credentials_drop(void)
{
    int saved_errno = errno;

    if (!own.assumed)
        return;
    syscall(SYS_setresuid, UNCHANGED, 0, UNCHANGED);
    syscall(SYS_setresgid, UNCHANGED, own.gid, UNCHANGED);
    syscall(SYS_setgroups, own.group_count, own.groups);
    free(own.groups);
    own.assumed = false;
    errno = saved_errno;
}
