/* The stream transport: whichever thread needs to, sends what all the lanes hold. Called with the lock held.
 *
 * If the program has closed the socket, another is opened. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes a socket on which the hello was sent. */
void stream_adopt(int socket);
void stream_close(void);

bool stream_flush(void);
/* Moves the daemon's next answer into the region, if it comes within one slice. */
void stream_read_answer(void);

/* While in a hurry, each record is sent at once, because the image is about to end. */
void stream_hurry(bool hurry);
