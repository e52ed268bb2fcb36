/* What type of Python objects each stack holds, from a look at a few of them. Only the types' names are read. */
#pragma once

#include "daemon/inspect/areas.h"
#include "daemon/inspect/resident_log.h"

/* Adds to the series of RESIDENT_OBJECTS. The process runs meanwhile, so a block that makes no sense is passed over. */
void object_types_measure(struct resident_log *log, const struct accounts *accounts, const struct areas *areas);
