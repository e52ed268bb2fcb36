#include "elf/elf_file.h"

#include <errno.h>
#include <pthread.h>

enum { WIDE_NOTE_ALIGNMENT = 8, MAX_NOTES_SIZE = 1 << 20 };

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static void cleanup_elf(Elf **elf)
{
    elf_end(*elf);
}

static void find_build_id(struct elf_file *file, Elf *elf, uint64_t offset, uint64_t size, uint64_t alignment)
{
    if (file->build_id.size || size > MAX_NOTES_SIZE)
        return;
    Elf_Type type = alignment == WIDE_NOTE_ALIGNMENT ? ELF_T_NHDR8 : ELF_T_NHDR;
    Elf_Data *notes = elf_getdata_rawchunk(elf, (int64_t)offset, size, type);
    GElf_Nhdr note;
    size_t name;
    size_t description;

    /* gelf_getnote returns 0 after the last note, and for NULL. */
    for (size_t next = gelf_getnote(notes, 0, &note, &name, &description); next;
         next = gelf_getnote(notes, next, &note, &name, &description)) {
        const char *bytes = notes->d_buf;

        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof ELF_NOTE_GNU ||
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
            continue;
        file->build_id.size = MIN(note.n_descsz, MAX_BUILD_ID_SIZE);
        file->build_id_offset = offset + description;
        memcpy(file->build_id.bytes, bytes + description, file->build_id.size);
        return;
    }
}

/* A debug file's segments may be stale, and a program may have no sections, so both are searched. */
static void read_build_id(struct elf_file *file, Elf *elf)
{
    size_t count;
    GElf_Phdr segment;

    VECTOR_EACH (section, &file->sections)
        if (section->sh_type == SHT_NOTE)
            find_build_id(file, elf, section->sh_offset, section->sh_size, section->sh_addralign);
    if (file->build_id.size || elf_getphdrnum(elf, &count) != 0)
        return;
    for (size_t index = 0; index < count && gelf_getphdr(elf, (int)index, &segment); index++)
        if (segment.p_type == PT_NOTE)
            find_build_id(file, elf, segment.p_offset, segment.p_filesz, segment.p_align);
}

static void read_sections(struct elf_file *file, Elf *elf)
{
    GElf_Shdr header;
    size_t names;

    while (gelf_getshdr(elf_getscn(elf, file->sections.count), &header))
        *VECTOR_ADD(&file->sections) = header;
    if (elf_getshdrstrndx(elf, &names) == 0 && names < file->sections.count)
        elf_file_read_section(file, &file->sections.items[names], &file->section_names);
}

static bool read_headers(struct elf_file *file, struct error *error)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    GElf_Ehdr header;

    if (fstat(file->descriptor, &file->status) != 0)
        return error_set(error, "cannot read %s: %s", file->path, strerror(errno));
    if (!S_ISREG(file->status.st_mode))
        return error_set(error, "%s is not a regular file", file->path);
    pthread_once(&started, start_libelf);
    CLEANUP(cleanup_elf) Elf *elf = elf_begin(file->descriptor, ELF_C_READ, NULL);
    if (!elf)
        return error_set(error, "cannot read %s: %s", file->path, elf_errmsg(-1));
    if (elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header))
        return error_set(error, "%s is not an ELF file", file->path);
    if (header.e_ident[EI_CLASS] != NATIVE_ELF_CLASS || header.e_ident[EI_DATA] != NATIVE_ELF_DATA)
        return error_set(error, "%s was built for another word size or byte order", file->path);
    read_sections(file, elf);
    read_build_id(file, elf);
    return true;
}

struct elf_file *elf_file_create(int descriptor, const char *path, struct error *error)
{
    struct elf_file *file = memory_allocate(1, sizeof *file);

    file->descriptor = descriptor;
    file->path = text_copy(path);
    if (read_headers(file, error))
        return file;
    elf_file_destroy(file);
    return NULL;
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    cleanup_close(&file->descriptor);
    VECTOR_FREE(&file->sections);
    buffer_deinit(&file->section_names);
    free(file->path);
    free(file);
}

bool elf_file_read(const struct elf_file *file, uint64_t offset, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(file->descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));

        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return true;
}

/* st_ctime is no use, since deleting and renaming change it. The build id catches a copy that kept the times. */
bool elf_file_is_unchanged(const struct elf_file *file)
{
    struct stat now;
    uint8_t build_id[MAX_BUILD_ID_SIZE];

    return fstat(file->descriptor, &now) == 0 && now.st_size == file->status.st_size &&
           now.st_mtim.tv_sec == file->status.st_mtim.tv_sec && now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec &&
           elf_file_read(file, file->build_id_offset, build_id, file->build_id.size) &&
           (!file->build_id.size || elf_file_has_build_id(file, build_id, file->build_id.size));
}

bool elf_file_has_build_id(const struct elf_file *file, const void *bytes, size_t size)
{
    return size && size == file->build_id.size && memcmp(bytes, file->build_id.bytes, size) == 0;
}

bool elf_file_holds(const struct elf_file *file, const GElf_Shdr *section)
{
    uint64_t size = (uint64_t)file->status.st_size;

    return section->sh_type != SHT_NOBITS && section->sh_size && section->sh_offset <= size &&
           section->sh_size <= size - section->sh_offset;
}

const GElf_Shdr *elf_file_find_section(const struct elf_file *file, const char *name)
{
    const char *names = (const char *)file->section_names.items;

    VECTOR_EACH (section, &file->sections)
        if (section->sh_name < file->section_names.count && strcmp(names + section->sh_name, name) == 0 &&
            elf_file_holds(file, section))
            return section;
    return NULL;
}

bool elf_file_read_section(const struct elf_file *file, const GElf_Shdr *section, struct buffer *contents)
{
    contents->count = 0;
    if (!section || !elf_file_holds(file, section))
        return false;
    VECTOR_RESERVE(contents, section->sh_size + 1);
    if (!elf_file_read(file, section->sh_offset, contents->items, section->sh_size))
        return false;
    contents->count = section->sh_size;
    contents->items[contents->count] = '\0';
    return true;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_find_section(file, ".debug_info") || elf_file_find_section(file, ".zdebug_info");
}
