/* The model of a process image in a recording, from the files that are on this machine now. */
#pragma once

#include "analysis/analysis.h"
#include "doctor/model.h"

/* Fills a model that has its elf cache and its environment. Returns false if the order of its modules is not known. */
bool recorded_build_model(struct model *model, struct analysis *analysis, const struct process *process);
/* Whether it is a forked child that loaded nothing, so that all about it is true of its parent. */
bool recorded_is_plain_fork(const struct process *process);
