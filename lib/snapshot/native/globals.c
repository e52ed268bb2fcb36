#include "snapshot/native/globals.h"

#include "base/interner.h"
#include "base/sort.h"
#include "base/text.h"
#include "snapshot/native/cxx_names.h"

struct variable {
    uint64_t start; /* both are aligned to words */
    uint64_t end;
    uint32_t module;
    uint32_t symbol; /* an id in `symbols` */
};

/* The type of CPython's types, by which the static ones are known in a module that has no symbols for them. */
struct metatype {
    uint64_t address;
    uint64_t size;
    uint64_t type_offset; /* where an object has its type */
};

struct global_finder {
    struct heap_map *map;
    struct memory_source *source;
    VECTOR(struct variable) variables;
    struct interner symbols;
    struct metatype metatype;
    uint32_t module; /* the one whose symbols are being visited */
};

/* What the loader has made read-only was written before the program began, and leads only to other modules. */
static bool is_writable_data(const struct source_region *region)
{
    return region && region->kind == REGION_MODULE && region->protection & PROT_WRITE;
}

static void note_metatype(struct global_finder *finder, const struct code_symbol *symbol)
{
    enum { LATEST_TYPE_OFFSET = 3 * WORD, LARGEST_TYPE = 1 << 10 };

    for (uint64_t offset = WORD; offset <= LATEST_TYPE_OFFSET && symbol->size <= LARGEST_TYPE; offset += WORD)
        if (offset < symbol->size && memory_source_word(finder->source, symbol->address + offset) == symbol->address)
            finder->metatype = (struct metatype){symbol->address, roundup(symbol->size, WORD), offset};
}

static void note_symbol(const struct code_symbol *symbol, void *context)
{
    struct global_finder *finder = context;
    const struct source_module *module = &finder->source->modules.items[finder->module];

    if (symbol->is_function || symbol->size < WORD || symbol->address < module->start ||
        symbol->address >= module->end || symbol->size > module->end - symbol->address ||
        !is_writable_data(memory_source_region(finder->source, symbol->address)))
        return;
    /* These are the compiler's own: vtables, type information and the guards of static variables. */
    if (!*symbol->name || text_starts_with(symbol->name, "_ZT") || text_starts_with(symbol->name, "_ZGV"))
        return;
    if (strcmp(symbol->name, "PyType_Type") == 0)
        note_metatype(finder, symbol);
    *VECTOR_ADD(&finder->variables) = (struct variable){
        .start = roundup(symbol->address, WORD),
        .end = (symbol->address + symbol->size) / WORD * WORD,
        .module = finder->module,
        .symbol = interner_add_text(&finder->symbols, symbol->name),
    };
}

static size_t leading_underscores(const struct interner *symbols, const struct variable *variable)
{
    return strspn(interner_text(symbols, variable->symbol), "_");
}

/* Of several names for one variable, the first is the one that a programmer would use, such as `environ`. */
static int compare_variables(const void *left, const void *right, void *symbols)
{
    const struct variable *one = left;
    const struct variable *other = right;

    return ASCENDING(one->start, other->start) ?: DESCENDING(one->end, other->end)
           ?: ASCENDING(leading_underscores(symbols, one), leading_underscores(symbols, other))
           ?: ASCENDING(one->symbol, other->symbol);
}

static void read_variables(struct global_finder *finder)
{
    uint64_t end = 0;
    size_t kept = 0;

    for (finder->module = 0; finder->module < finder->source->modules.count; finder->module++)
        memory_source_visit_symbols(finder->source, finder->module, note_symbol, finder);
    if (!finder->variables.count)
        return;
    qsort_r(finder->variables.items, finder->variables.count, sizeof(struct variable), compare_variables,
            &finder->symbols);
    VECTOR_EACH (variable, &finder->variables) {
        if (variable->start >= end && variable->start < variable->end) {
            end = variable->end;
            finder->variables.items[kept++] = *variable;
        }
    }
    finder->variables.count = kept;
}

static void add_block(struct heap_map *map, uint64_t start, uint64_t end, uint32_t type)
{
    size_t number = map->blocks.count;

    if (start < end)
        heap_map_add(map, start, end - start, ORIGIN_GLOBAL);
    if (map->blocks.count > number)
        map->blocks.items[number].type = type;
}

/* Each static Python type is a block of its own, so that what it keeps is charged to the class. */
static void add_nameless(struct global_finder *finder, uint64_t start, uint64_t end, uint32_t type)
{
    const struct metatype *metatype = &finder->metatype;
    bool may_have_types = metatype->address && end - start >= metatype->size;

    for (struct word_run run = {.address = start};
         may_have_types && memory_source_next_run(finder->source, &run, end);) {
        for (size_t index = 0; index < run.count; index++) {
            uint64_t object = run.address + index * WORD - metatype->type_offset;

            /* Other data leads to the metatype too, but has no count of references before that pointer. */
            if (run.words[index] != metatype->address || object < start || object + metatype->size > end ||
                memory_source_region(finder->source, memory_source_word(finder->source, object)) ||
                memory_source_word(finder->source, object + metatype->type_offset + WORD))
                continue;
            add_block(finder->map, start, object, type);
            start = object + metatype->size;
            add_block(finder->map, object, start, type);
        }
    }
    add_block(finder->map, start, end, type);
}

/* The buffer of a standard stream has text in it, and beyond that whatever its chunk held before. */
static void mark_stream_buffer(struct global_finder *finder, uint64_t stream)
{
    enum { BUFFER_OFFSET = 7 * WORD }; /* of _IO_buf_base, which is part of glibc's ABI */
    uint64_t buffer = memory_source_word(finder->source, stream + BUFFER_OFFSET);
    struct heap_block *block = &finder->map->blocks.items[heap_map_find(finder->map, buffer)];

    if (buffer && heap_block_address(block) == buffer)
        block->is_data = true;
}

static void add_variable(struct global_finder *finder, const struct variable *variable, uint64_t start, uint64_t end)
{
    AUTO_FREE char *name = cxx_name_of_variable(interner_text(&finder->symbols, variable->symbol));
    const char *module = finder->source->modules.items[variable->module].name;

    if (name && text_starts_with(name, "_IO_2_1_std"))
        mark_stream_buffer(finder, variable->start);
    add_block(finder->map, start, end, heap_map_add_type(finder->map, TYPE_GLOBAL, name, module, variable->start));
}

/* `*next` is the index of the first variable that may end above `start`. */
static void add_range(struct global_finder *finder, uint64_t start, uint64_t end, uint32_t nameless_type, size_t *next)
{
    for (; *next < finder->variables.count && finder->variables.items[*next].start < end; ++*next) {
        const struct variable *variable = &finder->variables.items[*next];

        if (variable->end <= start)
            continue;
        if (variable->start > start)
            add_nameless(finder, start, variable->start, nameless_type);
        add_variable(finder, variable, MAX(start, variable->start), MIN(end, variable->end));
        if (variable->end >= end)
            return;
        start = variable->end;
    }
    add_nameless(finder, start, end, nameless_type);
}

static void add_modules(struct global_finder *finder)
{
    const struct memory_source *source = finder->source;
    const struct source_region *regions_end = source->regions.items + source->regions.count;
    size_t next_variable = 0;

    for (const struct source_region *region = source->regions.items; region < regions_end; region++) {
        if (!is_writable_data(region))
            continue;
        const struct source_module *module = &source->modules.items[region->module];
        uint32_t nameless_type = heap_map_add_type(finder->map, TYPE_GLOBAL, NULL, module->name, module->start);
        uint64_t start = region->start;

        /* A variable may reach from the file's last page into the anonymous part of .bss. */
        while (region + 1 < regions_end && is_writable_data(region + 1) && region[1].module == region->module &&
               region[1].start == region->end)
            region++;
        for (uint64_t end; (end = heap_map_next_gap(finder->map, &start, region->end)) > start; start = end)
            add_range(finder, start, end, nameless_type, &next_variable);
    }
}

void globals_find(struct heap_map *map, struct memory_source *source)
{
    struct global_finder finder = {.map = map, .source = source};

    heap_map_finish(map);
    read_variables(&finder);
    if (source->regions.count)
        add_modules(&finder);
    heap_map_finish(map);
    VECTOR_FREE(&finder.variables);
    interner_deinit(&finder.symbols);
}
