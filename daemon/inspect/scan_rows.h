/* Turns a scan's graph into rows: the scan, its roots, and each block with its verdict and its holder. */
#pragma once

#include "daemon/accounts/accounts.h"
#include "daemon/traced/modules.h"
#include "scan/graph.h"

/* Judges the graph, whose pointers it then frees. It fills in the scan's `took_ms`. */
void scan_rows_add(struct batch *rows, struct scan_row scan, struct graph *graph, const struct modules *modules,
                   const struct accounts *accounts);
