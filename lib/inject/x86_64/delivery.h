/* Getting our libraries into a process that may not be able to see or read their files. */
#pragma once

#include "inject/x86_64/loan.h"

/* Loads the tracer, and returns the address of its WIRE_ENTRY_NAME there, or 0. */
uint64_t delivery_load_tracer(struct loan *loan, const char *path, struct error *error);
/* Returns a descriptor that the process has for the file or for a copy of it, or -1. It is the loan's. */
int delivery_open(struct loan *loan, const char *path);
