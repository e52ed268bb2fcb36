/* A recording that is made in one go from one batch, as that of `memtrack snapshot` is. */
#pragma once

#include "store/batch.h"
#include "store/recording.h"

/* Fails if the file could not be written now. It leaves nothing behind. */
bool whole_recording_check(const char *path, bool replaces, struct error *error);
/* The file appears whole, or not at all. */
bool whole_recording_write(const struct batch *batch, const char *path, bool replaces, struct error *error);
/* Opens the batch as a recording that is in no file. Messages call it `name`. */
struct recording *whole_recording_open(const struct batch *batch, const char *name, struct error *error);
