/* Finds the modules among the mappings. It does not use the loader's list, which may be corrupt, and which lacks what a
 * static program or another loader has mapped. A module is an ELF file whose segments are mapped as its headers say. */
#pragma once

#include "snapshot/source/source_state.h"

/* Replaces the source's modules, with their segments and files. The tracer is no module, and has only segments. */
void modules_find(struct memory_source *source);
void modules_forget(struct memory_source *source);

/* Whether a module that was found earlier is still in the mappings. */
bool module_is_mapped(const struct memory_source *source, uint32_t module);
