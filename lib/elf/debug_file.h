/* Finding separate debug files on this machine; the network is never asked.
 *
 * The roots are the colon-separated directories in MEMTRACK_DEBUG_DIRS, then /usr/lib/debug. A candidate counts only
 * if its build id or checksum is the expected one. Both functions return NULL if there is none. */
#pragma once

#include "elf/elf_file.h"

/* The file that holds what was stripped from `file`: ROOT/.build-id/xx/rest.debug, or what .gnu_debuglink names. */
struct elf_file *debug_file_find(const struct elf_file *file);
/* The file into which dwz moved the DWARF that `file` shares with others. */
struct elf_file *debug_file_find_alternate(const struct elf_file *file);
