/* From the graph of pointers to each block's verdict and what holds it. */
#pragma once

#include "daemon/inspect/graph.h"
#include "daemon/inspect/inspected.h"

/* Adds the scan to the image's rows. */
void verdicts_save(struct inspected *inspected, struct graph *graph, struct scan_row scan);
