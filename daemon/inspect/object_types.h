/* The types of the Python objects that each stack has allocated, from a random few. Only the types' names are kept. */
#pragma once

#include "daemon/inspect/resident_log.h"
#include "scan/address_space.h"

/* Adds to the series of RESIDENT_OBJECTS. The process runs meanwhile, so a block that makes no sense is skipped. */
void object_types_measure(struct resident_log *log, const struct accounts *accounts, const struct address_space *space);
