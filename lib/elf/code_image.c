#include "elf/code_image.h"

enum { MAX_TABLE_BYTES = 1 << 30, MAX_DYNAMIC_ENTRIES = 4096, MAX_HASH_CHAIN = 1 << 16, SONAME_SIZE = 256 };

const GElf_Phdr *code_image_find_segment(const struct code_image *image, uint32_t type)
{
    VECTOR_EACH (segment, &image->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

const GElf_Phdr *code_image_segment_at(const struct code_image *image, uint64_t address)
{
    VECTOR_EACH (segment, &image->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

size_t code_image_read(const struct code_image *image, uint64_t address, void *bytes, size_t size)
{
    const GElf_Phdr *segment = code_image_segment_at(image, address);

    if (!segment)
        return 0;
    uint64_t offset = image->in_memory ? image->bias + address : segment->p_offset + (address - segment->p_vaddr);
    return byte_reader_read(image->reader, offset, bytes, MIN(size, segment->p_vaddr + segment->p_filesz - address));
}

static bool read_exactly(const struct code_image *image, uint64_t address, void *bytes, size_t size)
{
    return code_image_read(image, address, bytes, size) == size;
}

/* Replaces what is in `contents`, and puts a NUL after the end. */
static bool read_table(const struct code_image *image, uint64_t address, uint64_t size, struct buffer *contents)
{
    const GElf_Phdr *segment = code_image_segment_at(image, address);

    if (!segment || size > segment->p_filesz || size > MAX_TABLE_BYTES)
        return false;
    VECTOR_RESERVE(contents, size + 1);
    contents->count = code_image_read(image, address, contents->items, size);
    contents->items[contents->count] = '\0';
    return contents->count == size;
}

/* No header has the number of dynamic symbols, but the last chain of the GNU hash table ends with the last symbol. */
static uint64_t count_hashed_symbols(const struct code_image *image, uint64_t table)
{
    struct {
        uint32_t bucket_count;
        uint32_t first_symbol;
        uint32_t filter_words;
        uint32_t filter_shift;
    } header;
    CLEANUP(buffer_deinit) struct buffer buckets = {0};
    uint32_t last = 0;

    if (!read_exactly(image, table, &header, sizeof header))
        return 0;
    table += sizeof header + (uint64_t)header.filter_words * sizeof(uint64_t);
    if (!read_table(image, table, (uint64_t)header.bucket_count * sizeof(uint32_t), &buckets))
        return 0;
    for (size_t index = 0; index < header.bucket_count; index++)
        last = MAX(last, ((const uint32_t *)buckets.items)[index]);
    if (!last || last < header.first_symbol)
        return header.first_symbol;
    for (uint32_t hash = 0, first = last; !(hash & 1); last++)
        if (last - first == MAX_HASH_CHAIN ||
            !read_exactly(image, table + buckets.count + (uint64_t)(last - header.first_symbol) * sizeof hash, &hash,
                          sizeof hash))
            return 0;
    return last;
}

static void read_dynamic_section(struct code_image *image, const GElf_Phdr *segment)
{
    size_t size = MIN(segment->p_filesz, MAX_DYNAMIC_ENTRIES * sizeof(GElf_Dyn));
    AUTO_FREE GElf_Dyn *entries = memory_allocate(size / sizeof(GElf_Dyn) + 2, sizeof(GElf_Dyn));
    uint64_t soname = 0;
    uint32_t counts[2];

    code_image_read(image, segment->p_vaddr, entries, size);
    for (const GElf_Dyn *entry = entries; entry->d_tag != DT_NULL; entry++) {
        uint64_t value = entry->d_un.d_val;
        /* In memory, the loader has added the bias to these addresses, unless the dynamic section is read-only. */
        uint64_t address = value >= image->bias ? value - image->bias : value;

        if (entry->d_tag == DT_SYMTAB)
            image->symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            image->strings = address;
        else if (entry->d_tag == DT_STRSZ)
            image->strings_size = value;
        else if (entry->d_tag == DT_SONAME)
            soname = value;
        else if (entry->d_tag == DT_DEBUG)
            image->is_program = true;
        else if (entry->d_tag == DT_GNU_HASH)
            image->symbol_count = count_hashed_symbols(image, address);
        else if (entry->d_tag == DT_HASH && read_exactly(image, address, counts, sizeof counts))
            image->symbol_count = counts[1];
    }
    char name[SONAME_SIZE] = "";
    if (soname && code_image_read(image, image->strings + soname, name, sizeof name - 1))
        image->soname = text_copy(name);
}

static bool read_headers(struct code_image *image, uint64_t position)
{
    GElf_Ehdr header;

    if (byte_reader_read(image->reader, position, &header, sizeof header) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 || !header.e_phnum ||
        header.e_phentsize != sizeof(GElf_Phdr))
        return false;
    size_t size = header.e_phnum * sizeof(GElf_Phdr);
    VECTOR_RESERVE(&image->segments, header.e_phnum);
    if (byte_reader_read(image->reader, position + header.e_phoff, image->segments.items, size) != size)
        return false;
    image->segments.count = header.e_phnum;
    const GElf_Phdr *first = code_image_find_segment(image, PT_LOAD);
    const GElf_Phdr *dynamic = code_image_find_segment(image, PT_DYNAMIC);
    if (!first)
        return false;
    image->bias = image->in_memory ? position - (first->p_vaddr - first->p_offset) : 0;
    if (dynamic)
        read_dynamic_section(image, dynamic);
    return true;
}

bool code_image_init_file(struct code_image *image, const struct elf_file *file)
{
    *image = (struct code_image){.reader = byte_reader_of_descriptor(file->descriptor), .file = file};
    return read_headers(image, 0);
}

bool code_image_init_memory(struct code_image *image, struct byte_reader memory, uint64_t header)
{
    *image = (struct code_image){.reader = memory, .in_memory = true};
    return read_headers(image, header);
}

void code_image_deinit(struct code_image *image)
{
    VECTOR_FREE(&image->segments);
    free(image->soname);
    image->soname = NULL;
}

/* An indirect function is left out: its symbol is the resolver, not the code that is called. */
static void visit_table(const struct buffer *table, const struct buffer *strings, bool is_exported,
                        code_symbol_visitor *visit, void *context)
{
    const GElf_Sym *symbols = (const GElf_Sym *)table->items;

    for (size_t index = 0; index < table->count / sizeof *symbols; index++) {
        const GElf_Sym *symbol = &symbols[index];
        int type = GELF_ST_TYPE(symbol->st_info);

        if (symbol->st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_OBJECT) ||
            symbol->st_name >= strings->count)
            continue;
        const char *name = (const char *)strings->items + symbol->st_name;
        visit(&(struct code_symbol){name, symbol->st_value, symbol->st_size, type == STT_FUNC, is_exported}, context);
    }
}

/* Visits the dynamic symbols, and then those in the .symtab of `file` unless that is NULL. */
static void visit_tables(const struct code_image *image, const struct elf_file *file, code_symbol_visitor *visit,
                         void *context)
{
    const GElf_Shdr *section = file ? elf_file_find_section(file, ".symtab") : NULL;
    CLEANUP(buffer_deinit) struct buffer table = {0};
    CLEANUP(buffer_deinit) struct buffer strings = {0};

    if (read_table(image, image->symbols, image->symbol_count * sizeof(GElf_Sym), &table) &&
        read_table(image, image->strings, image->strings_size, &strings))
        visit_table(&table, &strings, true, visit, context);
    if (section && section->sh_link < file->sections.count && elf_file_read_section(file, section, &table) &&
        elf_file_read_section(file, &file->sections.items[section->sh_link], &strings))
        visit_table(&table, &strings, false, visit, context);
}

void code_image_visit_symbols(const struct code_image *image, code_symbol_visitor *visit, void *context)
{
    visit_tables(image, image->file, visit, context);
}

static void note_if_wanted(const struct code_symbol *symbol, void *context)
{
    struct code_symbol *wanted = context;

    if (strcmp(symbol->name, wanted->name) == 0)
        wanted->address = symbol->address;
}

uint64_t code_image_find_export(const struct code_image *image, const char *name)
{
    struct code_symbol wanted = {.name = name};

    visit_tables(image, NULL, note_if_wanted, &wanted);
    return wanted.address ? image->bias + wanted.address : 0;
}

bool code_image_find_function_table(const struct code_image *image, struct function_table *table)
{
    const GElf_Phdr *segment = code_image_find_segment(image, PT_GNU_EH_FRAME);
    struct frame_index header;

    if (!segment || !read_exactly(image, segment->p_vaddr, &header, sizeof header) || !frame_index_is_usual(&header) ||
        header.count > segment->p_filesz / sizeof *header.table)
        return false;
    *table = (struct function_table){segment->p_vaddr, segment->p_vaddr + sizeof header, header.count};
    return true;
}
