/* Getting the region's records to the daemon. These keep errno.
 *
 * A thread whose ring is full waits, so nothing is dropped. Every wait goes on for as long as the daemon's heartbeat
 * does, up to a limit of minutes, and holds the lock only if its caller does. If the daemon is gone or the limit is
 * reached, the session gives up and the program goes on. Once the daemon has been found silent, by this process or by
 * another, nothing waits until it is heard from again, and the session gives up only if a ring fills. */
#pragma once

#include <stdbool.h>

#include "wire/protocol.h"

/* Makes the session's region and sends the hello. Takes over the socket; with -1 it only lets go of what a parent left.
 * To give up, the transport calls `on_give_up` with the lock held. */
bool transport_open(int socket, enum wire_origin origin, int32_t parent_pid, void (*on_give_up)(void));
void transport_close(void);
/* Called with the lock held, like the two functions above. */
bool transport_daemon_has_left(void);

/* What is due at `session.flush_stamp`. */
void transport_check_in(void);
/* Has the daemon look at the rings soon. */
void transport_notify(void);
/* Waits until the daemon has read `ring` up to `position`. */
bool transport_wait_for_room(struct wire_ring *ring, uint32_t position);
/* Waits until the daemon has handled a WIRE_SYNC_REQUEST. */
bool transport_wait_for_reply(uint32_t request);
/* The same for the latest request that any thread has waited for. */
void transport_wait_for_latest_reply(void);
/* The same for a WIRE_SCAN, which may take longer. */
void transport_wait_for_scan(uint32_t request);
/* Says whether the image may end at any moment. */
void transport_flush_early(bool flush_early);
