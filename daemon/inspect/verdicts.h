/* From the graph of pointers to each block's verdict and what holds it. */
#pragma once

#include "daemon/decode/ingest.h"
#include "daemon/inspect/graph.h"

/* Adds the scan to the image's rows. */
void verdicts_save(struct ingest *ingest, struct graph *graph, struct scan_row scan);
