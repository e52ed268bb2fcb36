/* The files behind modules. They have the pages that a process has not mapped in or a core file has left out, and the
 * symbols that are not loaded. A process may have thousands of modules, so only the latest few files stay open. */
#pragma once

#include "snapshot/source/source_state.h"

struct module_file *module_file_create(const struct process_mapping *header);
void module_file_destroy(struct module_files *files, struct module_file *file);
void module_files_deinit(struct module_files *files);

/* Fails if the file cannot be found. What lies past its end reads as zeros. */
bool module_file_read(struct memory_source *source, struct module_file *file, uint64_t offset, void *bytes,
                      size_t size);

/* Both take the descriptor, which may be -1, and return NULL unless it is an ELF file. The second is for a file that
 * was found by its path alone, and also requires that it is the build which is mapped at `header`. */
struct elf_file *module_file_adopt(int descriptor, const struct process_mapping *header);
struct elf_file *module_file_adopt_if_same(struct memory_source *source, int descriptor,
                                           const struct process_mapping *header);
