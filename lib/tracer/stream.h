/* The stream transport: whichever thread needs to, sends what all the lanes hold. Called with the lock held.
 *
 * The program may close the socket and reuse its number, so it is checked before each use, and opened again. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes a socket on which the hello was sent. */
void stream_adopt(int socket);
void stream_close(void);

bool stream_flush(void);
/* Moves the daemon's answers into the region, waiting one slice at most. */
void stream_read_answers(void);

/* While in a hurry, each record is sent at once, because the image is about to end. */
void stream_hurry(bool hurry);
