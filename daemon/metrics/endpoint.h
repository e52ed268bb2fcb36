/* The HTTP server of --metrics. It has one thread of its own, and reads the recording as any reader would, so a scrape
 * holds up neither the loop nor a traced program. */
#pragma once

#include "base/error.h"

struct endpoint;

/* `address` is HOST:PORT, [IPV6]:PORT, or a port on loopback. Scrapes wait until endpoint_start. */
struct endpoint *endpoint_create(const char *address, struct error *error);
/* `path` is of the recording that this process is writing. */
bool endpoint_start(struct endpoint *endpoint, const char *path);
/* Waits for a scrape that is under way. NULL is allowed. */
void endpoint_destroy(struct endpoint *endpoint);
