/* The thread that names the catalog's addresses as they appear. Nothing else waits for it until the end. */
#pragma once

#include "daemon/scribe.h"

struct namer;

struct namer *namer_start(struct catalog *catalog, struct scribe *scribe, uint32_t earlier_strings);
/* How many addresses have no names yet. */
size_t namer_backlog(struct namer *namer);
/* Returns when every address has been handed to the scribe. */
void namer_finish(struct namer *namer);
