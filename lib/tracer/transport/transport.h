/* Gets the region's records to the daemon, through shared memory or a stream. Every function keeps errno.
 *
 * A thread whose ring is full waits, so nothing is dropped. A wait lasts for as long as the daemon's heartbeat does, up
 * to a limit of minutes, and holds the lock only if its caller does. If the daemon is gone or the limit is reached, the
 * session gives up and the program goes on. Once this process or another has found the daemon silent, nothing waits
 * until the daemon is heard from again, and the session gives up only if a ring fills. */
#pragma once

#include <stdbool.h>

#include "wire/protocol.h"

/* Makes the session's region and sends the hello. Takes over the socket; with -1 it only lets go of what a parent left.
 * To give up, the transport calls `stop_session`. All three functions are called with the lock held. */
bool transport_open(int socket, enum wire_origin origin, int32_t parent_pid, bool (*stop_session)(void));
void transport_close(void);

/* Gives up if the daemon has ended, or has dismissed this process. */
void transport_check_daemon(void);

/* Flushes the stream, or checks that the daemon is still there. This is due at `session.flush_stamp`. */
void transport_check_in(void);
/* Asks the daemon to read the rings soon. */
void transport_notify(void);
/* Waits until the daemon has read `ring` up to `position`. */
bool transport_wait_for_room(struct wire_ring *ring, uint32_t position);
/* Waits until the daemon has handled a WIRE_SYNC_REQUEST. */
bool transport_wait_for_reply(uint32_t request);
/* Waits for the reply to the latest WIRE_SYNC_REQUEST that any thread is waiting for. */
void transport_wait_for_latest_reply(void);
/* Waits for the reply to a WIRE_SCAN or a WIRE_TEARDOWN, which may take longer. */
void transport_wait_for_scan(uint32_t request);
/* With `flush_early`, a stream sends each record at once, because the process image may end at any moment. */
void transport_flush_early(bool flush_early);
