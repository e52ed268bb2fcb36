/* Explains why libraries do not load or bind together, and which allocator each one gets. It builds a model of the
 * dynamic loader's work (model.h) and runs checks on that (checks.h). Files and processes are only read, never mapped
 * or run. */
#pragma once

#include "base/error.h"
#include "doctor/diagnosis.h"

struct analysis;

/* Examines the processes that pass the analysis's filter. The analysis's recording must still be open. */
bool doctor_examine_recording(struct diagnosis *diagnosis, struct analysis *analysis, struct error *error);
/* Examines the live process `pid`, unless that is 0, and what would happen if it opened `paths` in turn. With no
 * process, the first of `paths` may be the program. */
bool doctor_examine(struct diagnosis *diagnosis, int32_t pid, const char *const *paths, size_t path_count,
                    struct error *error);
