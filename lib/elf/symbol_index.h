/* The functions and variables in .symtab and .dynsym, by address. All zeros is empty.
 *
 * The string tables are most of a large library's symbol data, so they stay on disk, and a name is read and demangled
 * when it is first asked for. */
#pragma once

#include "base/map.h"
#include "elf/elf_file.h"
#include "elf/range_index.h"

struct symbol_name {
    char *text;        /* NULL if unreadable */
    bool is_clone;     /* a piece or a specialised copy of the function that `text` names */
    bool is_mangled;   /* the name in the file is mangled; `text` is always demangled */
    bool size_guessed; /* the symbol has no size, and is taken to reach the next one */
};

struct symbol_index {
    VECTOR(struct string_table) string_tables;
    VECTOR(struct symbol) symbols;
    struct range_index addresses; /* the values are indexes in `symbols` */
    VECTOR(struct symbol_name) names;
    struct map name_of_symbol;
};

/* `debug_file` may be NULL. The files must outlive the index. */
void symbol_index_init(struct symbol_index *index, const struct elf_file *file, const struct elf_file *debug_file);
void symbol_index_deinit(struct symbol_index *index);

/* The most public name of the function that holds `address`; all zeros if none does. The index owns the text. */
struct symbol_name symbol_index_find(struct symbol_index *index, uint64_t address);
