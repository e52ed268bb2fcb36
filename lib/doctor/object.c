#include "doctor/object.h"

#include "base/constants.h"
#include "base/text.h"
#include "doctor/machine.h"
#include "wire/protocol.h"

enum { VERSION_HIDDEN = 0x8000, FIRST_LATER_VERSION = 3, MAX_VERSIONS = 4096, NAME_HASH_FACTOR = 131 };
enum { MAX_TLS_BYTES = 1 << 30, MAX_NEEDS = 4096, MAX_LOADER_BYTES = 1 << 22 };
/* Versions of glibc 2. */
enum { FIRST_WITHOUT_LEGACY_FOLDERS = 37, FIRST_WITH_FIXED_STACK = 41 };

struct reader {
    const struct code_image *image;
    struct object *object;
    struct buffer dynamic;
    struct buffer relocations;
    struct map reference_by_symbol;
};

static void reader_deinit(struct reader *reader)
{
    buffer_deinit(&reader->dynamic);
    buffer_deinit(&reader->relocations);
    map_deinit(&reader->reference_by_symbol);
}

static bool read_exactly(const struct reader *reader, uint64_t address, void *bytes, size_t size)
{
    return code_image_read(reader->image, address, bytes, size) == size;
}

/* Appends to `table`, and puts a NUL after the end. */
static bool read_table(const struct reader *reader, uint64_t address, uint64_t size, struct buffer *table)
{
    if (size > (uint64_t)reader->image->file->status.st_size)
        return false;
    VECTOR_RESERVE(table, table->count + size + 1);
    if (!read_exactly(reader, address, table->items + table->count, size))
        return false;
    table->count += size;
    table->items[table->count] = '\0';
    return true;
}

/* The first entry with this tag after `previous`, which may be NULL. */
static const GElf_Dyn *find_tag(const struct reader *reader, int64_t tag, const GElf_Dyn *previous)
{
    const GElf_Dyn *entries = (const GElf_Dyn *)reader->dynamic.items;

    for (size_t index = previous ? (size_t)(previous - entries) + 1 : 0;
         index < reader->dynamic.count / sizeof *entries && entries[index].d_tag != DT_NULL; index++)
        if (entries[index].d_tag == tag)
            return &entries[index];
    return NULL;
}

static uint64_t tag_value(const struct reader *reader, int64_t tag)
{
    const GElf_Dyn *entry = find_tag(reader, tag, NULL);

    return entry ? entry->d_un.d_val : 0;
}

static const char *string_at(const struct object *object, uint64_t offset)
{
    return offset < object->strings.count ? (const char *)object->strings.items + offset : "";
}

static const char *tag_string(const struct reader *reader, int64_t tag)
{
    return find_tag(reader, tag, NULL) ? string_at(reader->object, tag_value(reader, tag)) : NULL;
}

size_t object_symbol_count(const struct object *object)
{
    return object->symbols.count / sizeof(GElf_Sym);
}

static const GElf_Sym *symbol_at(const struct object *object, size_t index)
{
    return (const GElf_Sym *)object->symbols.items + index;
}

static uint16_t version_index(const struct object *object, size_t symbol)
{
    return object->symbol_versions.count ? ((const uint16_t *)object->symbol_versions.items)[symbol] : VER_NDX_GLOBAL;
}

static const char *version_name(const struct object *object, size_t symbol)
{
    VECTOR_EACH (version, &object->versions)
        if (version->number == (version_index(object, symbol) & ~VERSION_HIDDEN))
            return version->name;
    return NULL;
}

static bool read_defined_versions(struct reader *reader)
{
    struct object *object = reader->object;
    GElf_Verdef definition;
    GElf_Verdaux name;

    for (uint64_t address = tag_value(reader, DT_VERDEF), count = 0; address; count++) {
        if (count > MAX_VERSIONS || !read_exactly(reader, address, &definition, sizeof definition) ||
            !read_exactly(reader, address + definition.vd_aux, &name, sizeof name))
            return false;
        if (!(definition.vd_flags & VER_FLG_BASE))
            *VECTOR_ADD(&object->versions) =
                (struct version){.number = definition.vd_ndx, .name = string_at(object, name.vda_name)};
        address = definition.vd_next ? address + definition.vd_next : 0;
    }
    return true;
}

static bool read_needed_versions(struct reader *reader)
{
    struct object *object = reader->object;
    GElf_Verneed library;
    GElf_Vernaux version;

    for (uint64_t address = tag_value(reader, DT_VERNEED); address;) {
        if (!read_exactly(reader, address, &library, sizeof library))
            return false;
        uint64_t next = address + library.vn_aux;
        do {
            if (object->versions.count > MAX_VERSIONS || !read_exactly(reader, next, &version, sizeof version))
                return false;
            *VECTOR_ADD(&object->versions) =
                (struct version){version.vna_other & ~VERSION_HIDDEN, string_at(object, version.vna_name),
                                 string_at(object, library.vn_file), version.vna_flags & VER_FLG_WEAK};
            next += version.vna_next;
        } while (version.vna_next);
        address = library.vn_next ? address + library.vn_next : 0;
    }
    return true;
}

/* The hash table need not cover the imports, so the highest symbol that a relocation names also sets the count. */
static bool read_symbols(struct reader *reader)
{
    struct object *object = reader->object;
    uint64_t count = reader->image->symbol_count;
    uint64_t versions = tag_value(reader, DT_VERSYM);

    if (tag_value(reader, DT_RELASZ) % sizeof(GElf_Rela) ||
        !read_table(reader, tag_value(reader, DT_RELA), tag_value(reader, DT_RELASZ), &reader->relocations) ||
        !read_table(reader, tag_value(reader, DT_JMPREL), tag_value(reader, DT_PLTRELSZ), &reader->relocations))
        return false;
    const GElf_Rela *relocations = (const GElf_Rela *)reader->relocations.items;
    for (size_t index = 0; index < reader->relocations.count / sizeof *relocations; index++)
        count = MAX(count, GELF_R_SYM(relocations[index].r_info) + 1);
    return read_table(reader, tag_value(reader, DT_SYMTAB), count * sizeof(GElf_Sym), &object->symbols) &&
           (!versions || read_table(reader, versions, count * sizeof(uint16_t), &object->symbol_versions));
}

static bool is_export(const GElf_Sym *symbol)
{
    int visibility = GELF_ST_VISIBILITY(symbol->st_other);

    return symbol->st_shndx != SHN_UNDEF && GELF_ST_BIND(symbol->st_info) != STB_LOCAL &&
           (visibility == STV_DEFAULT || visibility == STV_PROTECTED);
}

static uint64_t hash_name(const char *name)
{
    uint64_t hash = 0;

    for (; *name; name++)
        hash = hash * NAME_HASH_FACTOR + (unsigned char)*name;
    return hash;
}

static void index_exports(struct object *object)
{
    object->next_export = memory_allocate(object_symbol_count(object), sizeof *object->next_export);
    for (uint32_t index = 1; index < object_symbol_count(object); index++) {
        if (!is_export(symbol_at(object, index)))
            continue;
        uint64_t hash = hash_name(string_at(object, symbol_at(object, index)->st_name));
        object->next_export[index] = map_get(&object->first_export, hash);
        map_put(&object->first_export, hash, index);
    }
}

static void add_relocation(struct reader *reader, const struct machine *machine, const GElf_Rela *relocation)
{
    struct object *object = reader->object;
    uint32_t type = GELF_R_TYPE(relocation->r_info);
    size_t index = GELF_R_SYM(relocation->r_info);
    const GElf_Sym *symbol = symbol_at(object, index);

    if (!type)
        return;
    if (!index || GELF_ST_BIND(symbol->st_info) == STB_LOCAL || GELF_ST_VISIBILITY(symbol->st_other) != STV_DEFAULT) {
        object->needs_static_tls |= type == machine->static_tls;
        object->prefers_static_tls |= type == machine->tls_descriptor;
        return;
    }
    if (!map_get(&reader->reference_by_symbol, index)) {
        *VECTOR_ADD(&object->references) = (struct reference){
            .name = string_at(object, symbol->st_name),
            .version = version_name(object, index),
            .is_weak = GELF_ST_BIND(symbol->st_info) == STB_WEAK,
            .is_own = symbol->st_shndx != SHN_UNDEF && type != machine->copy,
            .is_lazy = !object->binds_now,
        };
        map_put(&reader->reference_by_symbol, index, (uint32_t)object->references.count);
    }
    struct reference *reference = &object->references.items[map_get(&reader->reference_by_symbol, index) - 1];
    if (type == machine->call_slot || (type == machine->address_slot && !reference->slot))
        reference->slot = relocation->r_offset;
    reference->is_lazy &= type == machine->call_slot;
    reference->needs_static_tls |= type == machine->static_tls;
    reference->prefers_static_tls |= type == machine->tls_descriptor;
}

static void read_settings(struct reader *reader)
{
    struct object *object = reader->object;
    uint64_t flags = tag_value(reader, DT_FLAGS);
    uint64_t more_flags = tag_value(reader, DT_FLAGS_1);

    object->soname = tag_string(reader, DT_SONAME);
    object->runpath = tag_string(reader, DT_RUNPATH);
    object->rpath = object->runpath ? NULL : tag_string(reader, DT_RPATH);
    object->is_program = reader->image->is_program || (more_flags & DF_1_PIE);
    object->is_symbolic = (flags & DF_SYMBOLIC) || find_tag(reader, DT_SYMBOLIC, NULL);
    object->binds_now = (flags & DF_BIND_NOW) || (more_flags & DF_1_NOW) || find_tag(reader, DT_BIND_NOW, NULL);
    object->skips_default_folders = more_flags & DF_1_NODEFLIB;
    object->forbids_dlopen = more_flags & DF_1_NOOPEN;
    for (const GElf_Dyn *need = find_tag(reader, DT_NEEDED, NULL); need; need = find_tag(reader, DT_NEEDED, need))
        *VECTOR_ADD(&object->needs) = string_at(object, need->d_un.d_val);
}

static bool read_dynamic_section(struct reader *reader, const GElf_Phdr *segment)
{
    struct object *object = reader->object;
    struct machine machine = machine_native();

    if (!read_table(reader, segment->p_vaddr, segment->p_filesz, &reader->dynamic) || !tag_value(reader, DT_STRSZ) ||
        !read_table(reader, tag_value(reader, DT_STRTAB), tag_value(reader, DT_STRSZ), &object->strings) ||
        !read_symbols(reader) || !read_defined_versions(reader) || !read_needed_versions(reader))
        return false;
    read_settings(reader);
    index_exports(object);
    const GElf_Rela *relocations = (const GElf_Rela *)reader->relocations.items;
    for (size_t index = 0; index < reader->relocations.count / sizeof *relocations; index++)
        add_relocation(reader, &machine, &relocations[index]);
    return object->needs.count <= MAX_NEEDS;
}

static char *read_interpreter(const struct reader *reader)
{
    const GElf_Phdr *segment = code_image_find_segment(reader->image, PT_INTERP);
    CLEANUP(buffer_deinit) struct buffer path = {0};

    if (!segment || !read_table(reader, segment->p_vaddr, segment->p_filesz, &path))
        return NULL;
    return text_copy((const char *)path.items);
}

static bool read_segments(struct reader *reader)
{
    const struct code_image *image = reader->image;
    const GElf_Phdr *first = code_image_find_segment(image, PT_LOAD);
    const GElf_Phdr *tls = code_image_find_segment(image, PT_TLS);
    const GElf_Phdr *dynamic = code_image_find_segment(image, PT_DYNAMIC);
    const GElf_Phdr *stack = code_image_find_segment(image, PT_GNU_STACK);
    uint64_t file_size = (uint64_t)image->file->status.st_size;
    struct object *object = reader->object;

    VECTOR_EACH (segment, &image->segments)
        if (segment->p_type == PT_LOAD && segment->p_filesz &&
            (segment->p_offset > file_size || segment->p_filesz > file_size - segment->p_offset))
            return false;
    object->first_address = first->p_vaddr - first->p_offset;
    object->tls_size = tls ? tls->p_memsz : 0;
    object->tls_alignment = tls && tls->p_align ? tls->p_align : 1;
    object->is_program = !dynamic;
    object->interpreter = read_interpreter(reader);
    object->describes_stack = stack;
    object->needs_executable_stack = stack ? stack->p_flags & PF_X : machine_native().defaults_to_executable_stack;
    return object->tls_size <= MAX_TLS_BYTES && object->tls_alignment <= MAX_TLS_BYTES &&
           (!dynamic || read_dynamic_section(reader, dynamic));
}

/* Reads the segments that are not writable, and puts a NUL after them. */
static void read_constant_segments(const struct code_image *image, struct buffer *bytes)
{
    VECTOR_EACH (segment, &image->segments) {
        size_t size = MIN(segment->p_filesz, MAX_LOADER_BYTES - bytes->count);

        if (segment->p_type != PT_LOAD || (segment->p_flags & PF_W) || !size)
            continue;
        VECTOR_RESERVE(bytes, bytes->count + size);
        bytes->count += code_image_read(image, segment->p_vaddr, bytes->items + bytes->count, size);
    }
    *VECTOR_ADD(bytes) = '\0';
}

static const char *find_text(const struct buffer *bytes, const char *text)
{
    return memmem(bytes->items, bytes->count, text, strlen(text));
}

/* Returns 0 for a loader that is too old to have the option --version. */
static unsigned long find_minor_version(const struct buffer *bytes)
{
    static const char opening[] = " release version 2.";
    const char *found = find_text(bytes, opening);

    return found ? strtoul(found + strlen(opening), NULL, DECIMAL) : 0;
}

static struct loader_traits read_loader_traits(const struct code_image *image)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    const char *multiarch = machine_native().multiarch;

    read_constant_segments(image, &bytes);
    unsigned long minor = find_minor_version(&bytes);
    return (struct loader_traits){
        .searches_levels = find_text(&bytes, "glibc-hwcaps"),
        .searches_legacy_folders = minor < FIRST_WITHOUT_LEGACY_FOLDERS,
        .has_multiarch_folders = multiarch && find_text(&bytes, multiarch),
        .fixes_stack_at_start = minor >= FIRST_WITH_FIXED_STACK,
        .can_force_stack = find_text(&bytes, "executable stack as tunable requires"),
    };
}

struct object *object_create(const struct code_image *image)
{
    const struct elf_file *file = image->file;
    struct object *object = memory_allocate(1, sizeof *object);
    CLEANUP(reader_deinit) struct reader reader = {.image = image, .object = object};

    if (!read_segments(&reader)) {
        object_destroy(object);
        return NULL;
    }
    if (object_is_loader(object))
        object->traits = read_loader_traits(image);
    object->real_path = realpath(file->path, NULL);
    if (!object->real_path)
        object->real_path = text_copy(file->path);
    object->device = file->status.st_dev;
    object->inode = file->status.st_ino;
    for (size_t index = 0; index < file->build_id.size; index++)
        text_append(&object->build_id, "", "%02x", file->build_id.bytes[index]);
    return object;
}

void object_destroy(struct object *object)
{
    text_list_deinit(&object->allocators.blind_spots);
    VECTOR_FREE(&object->needs);
    VECTOR_FREE(&object->versions);
    VECTOR_FREE(&object->references);
    buffer_deinit(&object->strings);
    buffer_deinit(&object->symbols);
    buffer_deinit(&object->symbol_versions);
    map_deinit(&object->first_export);
    free(object->next_export);
    free(object->interpreter);
    free(object->build_id);
    free(object->real_path);
    free(object);
}

/* A definition with no version satisfies any reference. A reference with none takes the oldest or default version. */
static bool has_version(const struct object *object, size_t symbol, const char *wanted)
{
    uint16_t index = version_index(object, symbol);

    if (!wanted)
        return !(index & VERSION_HIDDEN) || (index & ~VERSION_HIDDEN) < FIRST_LATER_VERSION;
    const char *name = version_name(object, symbol);
    return name ? strcmp(name, wanted) == 0 : !(index & VERSION_HIDDEN);
}

const GElf_Sym *object_find_export(const struct object *object, const char *name, const char *version)
{
    for (uint32_t index = map_get(&object->first_export, hash_name(name)); index; index = object->next_export[index])
        if (strcmp(string_at(object, symbol_at(object, index)->st_name), name) == 0 &&
            has_version(object, index, version))
            return symbol_at(object, index);
    return NULL;
}

const struct reference *object_find_reference(const struct object *object, const char *name)
{
    VECTOR_EACH (reference, &object->references)
        if (strcmp(reference->name, name) == 0)
            return reference;
    return NULL;
}

const char *object_export_name(const struct object *object, size_t index)
{
    return is_export(symbol_at(object, index)) ? string_at(object, symbol_at(object, index)->st_name) : NULL;
}

bool object_lacks_version(const struct object *object, const char *name)
{
    bool defines_any = false;

    VECTOR_EACH (version, &object->versions) {
        if (!version->library && strcmp(version->name, name) == 0)
            return false;
        defines_any |= !version->library;
    }
    return defines_any;
}

bool object_is_loader(const struct object *object)
{
    return object_find_export(object, "_rtld_global", NULL);
}

bool object_is_tracer(const struct object *object)
{
    return text_is_same(object->soname, WIRE_TRACER_NAME);
}
