#include "elf/symbol_index.h"

#include "elf/demangle.h"

enum { SYMBOLS_PER_READ = 2048, FIRST_NAME_READ = 512, MAX_NAME_SIZE = 1 << 20 };

struct string_table {
    const struct elf_file *file;
    uint64_t offset;
    uint64_t size;
};

struct symbol {
    uint32_t name;
    uint8_t string_table;
    bool is_local;
    bool size_guessed;
};

static void add_symbol(struct symbol_index *index, const struct elf_file *file, const ElfW(Sym) * entry,
                       bool is_dynamic)
{
    unsigned type = GELF_ST_TYPE(entry->st_info);
    bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    bool is_data = type == STT_OBJECT; /* variables are kept to name the roots of a leak scan */
    uint64_t size = entry->st_size;

    if ((!is_function && !is_data && type != STT_NOTYPE) || !entry->st_name || entry->st_shndx == SHN_UNDEF ||
        entry->st_shndx >= file->sections.count)
        return;
    const GElf_Shdr *section = &file->sections.items[entry->st_shndx];
    if (!is_function && !(section->sh_flags & (is_data ? SHF_WRITE : SHF_EXECINSTR)))
        return;
    if (!size) {
        /* In .dynsym, the next symbol may lie beyond any number of unexported functions. */
        if (is_dynamic || !is_function || entry->st_value - section->sh_addr >= section->sh_size)
            return;
        size = section->sh_size - (entry->st_value - section->sh_addr);
    }
    range_index_add(&index->addresses, entry->st_value, size, (uint32_t)index->symbols.count);
    *VECTOR_ADD(&index->symbols) = (struct symbol){
        .name = entry->st_name,
        .string_table = (uint8_t)(index->string_tables.count - 1),
        .is_local = GELF_ST_BIND(entry->st_info) == STB_LOCAL,
        .size_guessed = !entry->st_size,
    };
}

static const GElf_Shdr *find_table(const struct elf_file *file, uint32_t type)
{
    VECTOR_EACH (section, &file->sections)
        if (section->sh_type == type && elf_file_holds(file, section) && section->sh_link < file->sections.count &&
            elf_file_holds(file, &file->sections.items[section->sh_link]))
            return section;
    return NULL;
}

static void add_table(struct symbol_index *index, const struct elf_file *file, uint32_t type)
{
    const GElf_Shdr *table = find_table(file, type);

    if (!table)
        return;
    const GElf_Shdr *strings = &file->sections.items[table->sh_link];
    *VECTOR_ADD(&index->string_tables) = (struct string_table){file, strings->sh_offset, strings->sh_size};

    AUTO_FREE ElfW(Sym) *entries = memory_resize(NULL, SYMBOLS_PER_READ, sizeof *entries);
    uint64_t total = table->sh_size / sizeof *entries;
    for (uint64_t done = 0; done < total; done += SYMBOLS_PER_READ) {
        size_t count = MIN(total - done, SYMBOLS_PER_READ);

        if (!elf_file_read(file, table->sh_offset + done * sizeof *entries, entries, count * sizeof *entries))
            return;
        for (size_t entry = 0; entry < count; entry++)
            add_symbol(index, file, &entries[entry], type == SHT_DYNSYM);
    }
}

/* A symbol without a size takes the size of an alias, or else ends at the next symbol. */
static void settle_sizes(struct symbol_index *index)
{
    struct range *ranges = index->addresses.ranges.items;
    size_t count = index->addresses.ranges.count;

    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t known_size = 0;

        for (; end < count && ranges[end].start == ranges[first].start; end++)
            if (!index->symbols.items[ranges[end].value].size_guessed)
                known_size = ranges[end].size;
        for (struct range *range = ranges + first; range < ranges + end; range++) {
            struct symbol *symbol = &index->symbols.items[range->value];

            if (symbol->size_guessed && known_size) {
                range->size = known_size;
                symbol->size_guessed = false;
            } else if (symbol->size_guessed && end < count && ranges[end].start - range->start < range->size) {
                range->size = (uint32_t)(ranges[end].start - range->start);
            }
        }
    }
}

void symbol_index_init(struct symbol_index *index, const struct elf_file *file, const struct elf_file *debug_file)
{
    *index = (struct symbol_index){0};
    add_table(index, file, SHT_DYNSYM);
    add_table(index, file, SHT_SYMTAB);
    if (debug_file)
        add_table(index, debug_file, SHT_SYMTAB);
    range_index_sort(&index->addresses);
    settle_sizes(index);
    range_index_link(&index->addresses);
}

void symbol_index_deinit(struct symbol_index *index)
{
    VECTOR_EACH (name, &index->names)
        free(name->text);
    VECTOR_FREE(&index->names);
    VECTOR_FREE(&index->symbols);
    VECTOR_FREE(&index->string_tables);
    range_index_deinit(&index->addresses);
    map_deinit(&index->name_of_symbol);
}

static char *read_name(const struct symbol_index *index, const struct symbol *symbol)
{
    const struct string_table *table = &index->string_tables.items[symbol->string_table];
    uint64_t left = symbol->name < table->size ? table->size - symbol->name : 0;
    char *name = NULL;

    for (size_t wanted = FIRST_NAME_READ, size = 0; size < left && wanted <= MAX_NAME_SIZE; wanted *= 2) {
        size = MIN(wanted, left);
        name = memory_resize(name, size, 1);
        if (!elf_file_read(table->file, table->offset + symbol->name, name, size) || !name[0])
            break;
        if (memchr(name, '\0', size))
            return name;
    }
    free(name);
    return NULL;
}

/* The lowest rank wins: exported before local, strdup before __strdup, and fopen before fopen64. */
static uint64_t rank_alias(const struct symbol *symbol, const char *name)
{
    return ((uint64_t)symbol->is_local * MAX_NAME_SIZE + strspn(name, "_")) * MAX_NAME_SIZE + strcspn(name, "@");
}

static struct symbol_name choose_name(const struct symbol_index *index, const struct range *found)
{
    AUTO_FREE char *best = NULL;
    uint64_t best_rank = UINT64_MAX;

    for (const struct range *alias = found; alias && alias->start == found->start;
         alias = range_index_next(&index->addresses, alias, found->start + found->size - 1)) {
        const struct symbol *symbol = &index->symbols.items[alias->value];
        AUTO_FREE char *name = read_name(index, symbol);

        if (!name)
            continue;
        uint64_t rank = rank_alias(symbol, name);
        if (rank < best_rank || (rank == best_rank && best && strcmp(name, best) < 0)) {
            free(best);
            best = text_copy(name);
            best_rank = rank;
        }
    }
    if (!best)
        return (struct symbol_name){0};
    return (struct symbol_name){
        .text = symbol_demangle(best),
        .is_clone = best[symbol_base_length(best)] == '.',
        .is_mangled = symbol_is_mangled(best),
        .size_guessed = index->symbols.items[found->value].size_guessed,
    };
}

/* A symbol without a size that lies inside another is only a label, so the outer symbol is preferred. */
static const struct range *find_range(const struct symbol_index *index, uint64_t address)
{
    const struct range *first = range_index_first(&index->addresses, address);

    for (const struct range *range = first; range; range = range_index_next(&index->addresses, range, address))
        if (!index->symbols.items[range->value].size_guessed)
            return range;
    return first;
}

struct symbol_name symbol_index_find(struct symbol_index *index, uint64_t address)
{
    const struct range *range = find_range(index, address);

    if (!range)
        return (struct symbol_name){0};
    struct symbol_name *name = VECTOR_FOR_KEY(&index->names, &index->name_of_symbol, range->value);
    if (!name->text)
        *name = choose_name(index, range);
    return *name;
}
