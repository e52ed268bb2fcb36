/* The stream transport: whichever thread needs to, sends what all the rings hold. That is a flush.
 *
 * These are called with the lock held, so none of them waits for the daemon to read or to reply. A flush that does not
 * fit the socket stops where it is, and any thread may go on with it. If the program has closed the socket, another is
 * opened. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum stream_result { STREAM_SENT, STREAM_FULL, STREAM_BROKEN };

/* Takes a socket on which the hello was sent. */
void stream_adopt(int socket);
void stream_close(void);
/* For a thread to wait on, once it has released the lock. */
int stream_socket(void);
/* Goes up with each new socket. A reply that was due on the last one is lost. */
uint32_t stream_socket_count(void);

/* The number of the first flush that will have all that is in the rings by now. */
uint64_t stream_next_flush(void);
/* Goes on until that flush has been sent, or the socket is full. */
enum stream_result stream_send(uint64_t flush_number);
/* Moves the replies and heartbeats that have arrived into the region. Fails if the daemon has hung up. */
bool stream_receive(void);

/* While in a flush early, each record is sent at once, because the image is about to end. */
void stream_flush_early(bool flush_early);
bool stream_is_hurried(void);
