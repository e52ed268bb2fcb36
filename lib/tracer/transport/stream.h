/* The stream transport, which sends records through the socket. A flush sends what all the rings hold, and is made by
 * whichever thread needs it.
 *
 * Every function is called with the lock held, so none waits for the daemon. A flush that does not fit in the socket
 * stops where it is, and any thread may continue it. If the program has closed the socket, another is opened. */
#pragma once

#include "tracer/transport/kept_socket.h"

enum stream_result { STREAM_SENT, STREAM_FULL, STREAM_BROKEN };

/* A thread may poll this once it has released the lock. */
extern HIDDEN struct kept_socket stream_socket;
/* How many sockets the stream has had. A reply that was due on an earlier socket is lost. */
extern HIDDEN uint32_t stream_socket_count;
/* Each record is sent at once, because the process image is about to end. Set this with stream_flush_early. */
extern HIDDEN bool stream_flushes_early;

/* Takes a socket on which the hello was sent. */
void stream_adopt(int socket);
void stream_flush_early(bool flush_early);
/* Returns the number of the first flush that will include everything now in the rings. */
uint64_t stream_next_flush(void);
/* Sends until the flush with that number is complete, or the socket is full. */
enum stream_result stream_send(uint64_t flush_number);
/* Moves the replies and heartbeats that have arrived into the region. Fails if the daemon has hung up. */
bool stream_receive(void);
