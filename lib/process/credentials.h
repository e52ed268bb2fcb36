/* Acting with a peer's rights. A daemon that runs as root opens a file that a peer names only as that peer's user. */
#pragma once

#include <sys/socket.h>

#include "base/vector.h"

struct credentials {
    uid_t uid;
    gid_t gid;
    VECTOR(gid_t) groups;
};

/* The groups are those that the peer had when it connected, and none if it has changed its user since. */
void credentials_init(struct credentials *credentials, const struct ucred *peer, int socket);
void credentials_copy(struct credentials *copy, const struct credentials *original);
void credentials_deinit(struct credentials *credentials);

/* Until credentials_drop, this thread alone has the peer's rights and no others; after a failure, nothing may be
 * opened. Nothing changes for NULL, or if we are not root, since we then serve no user with fewer rights than ours. */
bool credentials_assume(const struct credentials *credentials);
void credentials_drop(void);
