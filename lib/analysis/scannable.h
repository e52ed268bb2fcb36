/* Whether a scan can be suggested to the reader of a recording. */
#pragma once

#include "analysis/analysis.h"

/* Whether `leaks --scan` would find a process to scan among those that pass the filter. */
bool analysis_can_scan(const struct analysis *analysis);
