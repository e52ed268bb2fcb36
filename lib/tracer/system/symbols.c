#include "tracer/system/symbols.h"

#include <string.h>
#include <sys/auxv.h>

enum { GNU_HASH_START = 5381, GNU_HASH_FACTOR = 33, VERSION_IS_HIDDEN = 0x8000 };

struct gnu_hash_table {
    uint32_t bucket_count;
    uint32_t first_symbol;
    uint32_t filter_words;
    uint32_t shift;
    ElfW(Addr) filter[];
};

struct search {
    const char *name;
    const ElfW(Sym) * symbols;
    const char *names;
    const ElfW(Versym) * versions; /* or NULL */
    bool takes_any_version;
};

/* The loader adds the load bias to these addresses only if the dynamic section is writable. A table lies near that
 * section, so the nearer candidate is right. The bias may be negative: gVisor's vDSO is linked at the top of memory. */
static const void *locate_table(const struct link_map *link_map, uintptr_t address)
{
    uintptr_t section = (uintptr_t)link_map->l_ld;
    uintptr_t biased = address + link_map->l_addr;

    return (const void *)(address_distance(biased, section) < address_distance(address, section) ? biased : address);
}

static const void *dynamic_table(const struct link_map *link_map, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = link_map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return locate_table(link_map, entry->d_un.d_ptr);
    return NULL;
}

static bool is_match(const struct search *search, uint32_t index)
{
    const ElfW(Sym) *symbol = &search->symbols[index];
    bool is_default = !search->versions || !(search->versions[index] & VERSION_IS_HIDDEN);

    if (symbol->st_shndx == SHN_UNDEF || !(is_default || search->takes_any_version))
        return false;
    return strcmp(search->names + symbol->st_name, search->name) == 0;
}

static const ElfW(Sym) * search_gnu_table(const struct search *search, const struct gnu_hash_table *table)
{
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const uint32_t *chains = buckets + table->bucket_count;
    uint32_t hash = GNU_HASH_START;

    if (!table->bucket_count)
        return NULL;
    for (const char *character = search->name; *character; character++)
        hash = hash * GNU_HASH_FACTOR + (unsigned char)*character;
    for (uint32_t index = buckets[hash % table->bucket_count]; index && index >= table->first_symbol; index++) {
        uint32_t link = chains[index - table->first_symbol];

        if ((link | 1) == (hash | 1) && is_match(search, index))
            return &search->symbols[index];
        if (link & 1)
            break;
    }
    return NULL;
}

/* Few modules have only the older DT_HASH table, so it is used just for the number of symbols, which are all tried. */
static const ElfW(Sym) * search_all(const struct search *search, const Elf_Symndx *old_table)
{
    for (uint32_t index = 1; index < old_table[1]; index++)
        if (is_match(search, index))
            return &search->symbols[index];
    return NULL;
}

static const ElfW(Sym) * find_symbol(const struct link_map *link_map, const char *name, bool takes_any_version)
{
    const struct search search = {name, dynamic_table(link_map, DT_SYMTAB), dynamic_table(link_map, DT_STRTAB),
                                  dynamic_table(link_map, DT_VERSYM), takes_any_version};
    const struct gnu_hash_table *table = dynamic_table(link_map, DT_GNU_HASH);
    const Elf_Symndx *old_table = table ? NULL : dynamic_table(link_map, DT_HASH);

    if (!search.symbols || !search.names)
        return NULL;
    if (table)
        return search_gnu_table(&search, table);
    return old_table ? search_all(&search, old_table) : NULL;
}

struct range symbols_find_range(const struct link_map *link_map, const char *name)
{
    const ElfW(Sym) *symbol = find_symbol(link_map, name, false);

    return symbol ? (struct range){link_map->l_addr + symbol->st_value, symbol->st_size} : (struct range){0};
}

void *symbols_find(const struct link_map *link_map, const char *name)
{
    return (void *)symbols_find_range(link_map, name).start;
}

void *symbols_find_function(const struct link_map *link_map, const char *name)
{
    typedef void *chooser(unsigned long capabilities);
    const ElfW(Sym) *symbol = find_symbol(link_map, name, false);

    /* libc_malloc_debug.so has no default versions, and programs bind to those that it has. */
    if (!symbol)
        symbol = find_symbol(link_map, name, true);
    if (!symbol)
        return NULL;
    void *address = (void *)(link_map->l_addr + symbol->st_value);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((chooser *)address)(getauxval(AT_HWCAP)) : address;
}
