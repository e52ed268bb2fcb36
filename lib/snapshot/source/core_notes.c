#include "snapshot/source/core_notes.h"

#include <elf.h>
#include <sys/procfs.h>
#include <sys/user.h>

enum { NOTE_ALIGNMENT = 4 };

#if defined(__x86_64__)
const uint16_t core_native_machine = EM_X86_64;

static void describe_registers(struct held_thread *thread)
{
    enum { RED_ZONE = 128 };

    thread->self = thread->registers[offsetof(struct user_regs_struct, fs_base) / sizeof(uint64_t)];
    thread->lowest_used = thread->registers[offsetof(struct user_regs_struct, rsp) / sizeof(uint64_t)] - RED_ZONE;
}

enum { VECTORS_OFFSET = offsetof(struct user_fpregs_struct, xmm_space) };
#elif defined(__aarch64__)
const uint16_t core_native_machine = EM_AARCH64;

static void describe_registers(struct held_thread *thread)
{
    thread->lowest_used = thread->registers[offsetof(struct user_regs_struct, sp) / sizeof(uint64_t)];
}

enum { VECTORS_OFFSET = 0 };
#else
const uint16_t core_native_machine = EM_NONE;

static void describe_registers(struct held_thread *thread UNUSED)
{
}

enum { VECTORS_OFFSET = 0 };
#endif

enum { GENERAL_REGISTERS_SIZE = MIN(sizeof(elf_gregset_t), HELD_REGISTER_WORDS * sizeof(uint64_t)) };

static void parse_thread(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    struct elf_prstatus status;

    if (size < sizeof status)
        return;
    memcpy(&status, bytes, sizeof status);
    struct held_thread *thread = VECTOR_ADD(&notes->threads);
    thread->tid = status.pr_pid;
    memcpy(thread->registers, &status.pr_reg, GENERAL_REGISTERS_SIZE);
    describe_registers(thread);
}

/* They follow their thread's note. As many are kept as there is room for. */
static void parse_vector_registers(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    enum { MOST_KEPT = 256 };

    if (!notes->threads.count || size <= VECTORS_OFFSET)
        return;
    struct held_thread *thread = &notes->threads.items[notes->threads.count - 1];
    size_t room = MIN(sizeof thread->registers - GENERAL_REGISTERS_SIZE, MOST_KEPT);
    memcpy((uint8_t *)thread->registers + GENERAL_REGISTERS_SIZE, bytes + VECTORS_OFFSET,
           MIN(size - VECTORS_OFFSET, room));
}

static void parse_process(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    struct elf_prpsinfo process;

    if (size < sizeof process || notes->name)
        return;
    memcpy(&process, bytes, sizeof process);
    size_t length = strnlen(process.pr_psargs, sizeof process.pr_psargs);
    while (length && process.pr_psargs[length - 1] == ' ')
        length--;
    notes->pid = process.pr_pid;
    notes->name = text_format("%.*s", (int)sizeof process.pr_fname, process.pr_fname);
    notes->command = text_format("%.*s", (int)length, process.pr_psargs);
}

static void parse_auxiliary_vector(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    Elf64_auxv_t entry;

    for (size_t offset = 0; size - offset >= sizeof entry; offset += sizeof entry) {
        memcpy(&entry, bytes + offset, sizeof entry);
        if (entry.a_type == AT_PAGESZ)
            notes->page_size = entry.a_un.a_val;
        else if (entry.a_type == AT_PHDR)
            notes->program_headers = entry.a_un.a_val;
        else if (entry.a_type == AT_SYSINFO_EHDR)
            notes->vdso = entry.a_un.a_val;
        else if (entry.a_type == AT_RANDOM)
            notes->random_bytes = entry.a_un.a_val;
    }
}

static void set_path(struct core_notes *notes, struct process_mapping *mapping, const char *path)
{
    static const char deleted[] = " (deleted)";
    size_t length = strlen(path);

    mapping->deleted = length >= strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0;
    if (mapping->deleted)
        length -= strlen(deleted);
    uint32_t number = interner_add(&notes->paths, path, length);
    mapping->inode = number;
    mapping->path = interner_text(&notes->paths, number);
}

/* The note has a header, an entry for each mapping, and then a path for each. */
static void parse_files(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    struct {
        uint64_t count;
        uint64_t offset_unit;
    } header;
    struct {
        uint64_t start;
        uint64_t end;
        uint64_t offset;
    } entry;

    if (size < sizeof header)
        return;
    memcpy(&header, bytes, sizeof header);
    if (header.count > (size - sizeof header) / sizeof entry)
        return;
    size_t next_path = sizeof header + (size_t)header.count * sizeof entry;
    for (size_t index = 0; index < header.count && memchr(bytes + next_path, '\0', size - next_path); index++) {
        const char *path = (const char *)bytes + next_path;
        struct process_mapping *mapping = VECTOR_ADD(&notes->files);

        memcpy(&entry, bytes + sizeof header + index * sizeof entry, sizeof entry);
        *mapping = (struct process_mapping){entry.start, entry.end, .offset = entry.offset * header.offset_unit};
        set_path(notes, mapping, path);
        next_path += strlen(path) + 1;
    }
}

static void parse_note(struct core_notes *notes, uint32_t type, const uint8_t *bytes, size_t size)
{
    if (type == NT_PRSTATUS)
        parse_thread(notes, bytes, size);
    else if (type == NT_FPREGSET)
        parse_vector_registers(notes, bytes, size);
    else if (type == NT_PRPSINFO)
        parse_process(notes, bytes, size);
    else if (type == NT_AUXV)
        parse_auxiliary_vector(notes, bytes, size);
    else if (type == NT_FILE)
        parse_files(notes, bytes, size);
}

void core_notes_parse(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    static const char owner[] = "CORE";
    Elf64_Nhdr header;

    for (uint64_t offset = 0; offset + sizeof header <= size;) {
        memcpy(&header, bytes + offset, sizeof header);
        uint64_t name = offset + sizeof header;
        uint64_t contents = name + roundup((uint64_t)header.n_namesz, NOTE_ALIGNMENT);

        if (contents + header.n_descsz > size)
            return;
        if (header.n_namesz == sizeof owner && memcmp(bytes + name, owner, sizeof owner) == 0)
            parse_note(notes, header.n_type, bytes + contents, header.n_descsz);
        offset = contents + roundup((uint64_t)header.n_descsz, NOTE_ALIGNMENT);
    }
}

void core_notes_deinit(struct core_notes *notes)
{
    free(notes->name);
    free(notes->command);
    VECTOR_FREE(&notes->threads);
    VECTOR_FREE(&notes->files);
    interner_deinit(&notes->paths);
}
