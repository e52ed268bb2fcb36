/* The model of a running process. The process is read through /proc, and is neither stopped nor changed. */
#pragma once

#include "doctor/model.h"

/* Start with a descriptor of -1. */
struct live_memory {
    int descriptor;
};

/* Fills a model that has its elf cache, its pid and its environment. `memory` must outlive it. */
bool live_build_model(struct model *model, struct live_memory *memory, struct error *error);

bool live_memory_read(const struct live_memory *memory, uint64_t address, void *bytes, size_t size);
void live_memory_deinit(struct live_memory *memory);
