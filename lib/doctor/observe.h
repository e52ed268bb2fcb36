/* Builds the model of a process that runs or was recorded. The model must have its ELF cache and its environment. */
#pragma once

#include "analysis/analysis.h"
#include "doctor/model.h"

/* The process is `model->pid`. It is read through /proc, and is neither stopped nor changed. */
bool live_build_model(struct model *model, struct error *error);

/* Uses the files that are on this machine now. Returns false if the order of the process's modules is not known. */
bool recorded_build_model(struct model *model, struct analysis *analysis, const struct process *process);
/* Whether the process is a forked child that loaded nothing, so that its parent's findings are its own. */
bool recorded_is_plain_fork(const struct process *process);
