/* Any file is refused with its name, or gives regions and modules that keep the promises of memory_source.h. An input
 * is a list of changes to a small core file, which has one thread, one module, a heap and a stack. */
#include <sys/procfs.h>

#include "snapshot/source/core_notes.h"
#include "snapshot/source/memory_source.h"
#include "tests/fuzz/fuzz.h"

const unsigned fuzz_rounds = 1500;
const size_t fuzz_longest = 32;

enum { PAGE = 4096, MODULE = 0x10000, DATA = 0x11000, CONSTANTS = 0x12000, HEAP = 0x20000, STACK = 0x30000 };
enum { PID = 4242, LOADS = 5, LIST_LINKS = 0x800, VARIABLE = 0x40, HEAP_SIZE = 2 * PAGE };
#define MODULE_PATH "/nonexistent/ld-fuzz.so"

struct note_header {
    Elf64_Nhdr sizes;
    char owner[8];
};

/* Notes are aligned to only four bytes. */
struct __attribute__((packed, aligned(8))) headers {
    Elf64_Ehdr file;
    Elf64_Phdr segments[1 + LOADS];
    Elf64_Shdr section;
    struct note_header thread_header;
    uint8_t thread[sizeof(struct elf_prstatus)];
    struct note_header process_header;
    uint8_t process[sizeof(struct elf_prpsinfo)];
    struct note_header vector_header;
    Elf64_auxv_t vector[4];
    struct note_header files_header;
    uint64_t files[2 + 3 * 3];
    char paths[3 * sizeof MODULE_PATH];
};

struct module_start {
    Elf64_Ehdr file;
    Elf64_Phdr segments[4];
    Elf64_Dyn dynamic[6];
    uint32_t gnu_hash[8];
    Elf64_Sym symbols[2];
    char names[16];
};

struct example {
    union {
        struct headers headers;
        uint8_t first_page[PAGE];
    };
    union {
        struct module_start module;
        uint8_t module_page[PAGE];
    };
    uint64_t data[PAGE / WORD];
    uint64_t heap[HEAP_SIZE / WORD];
    uint64_t stack[PAGE / WORD];
};

static Elf64_Ehdr file_header(uint16_t type, uint16_t segment_count)
{
    return (Elf64_Ehdr){{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, NATIVE_ELF_DATA, EV_CURRENT},
                        type,
                        core_native_machine,
                        .e_phoff = sizeof(Elf64_Ehdr),
                        .e_phentsize = sizeof(Elf64_Phdr),
                        .e_phnum = segment_count};
}

static Elf64_Phdr segment(uint32_t type, uint32_t flags, uint64_t offset, uint64_t address, uint64_t stored,
                          uint64_t size)
{
    return (Elf64_Phdr){type, flags, offset, address, .p_filesz = stored, .p_memsz = size};
}

static struct note_header note_header(uint32_t type, size_t size)
{
    return (struct note_header){{sizeof "CORE", (uint32_t)size, type}, "CORE"};
}

static struct module_start make_module(void)
{
    uint64_t dynamic = offsetof(struct module_start, dynamic);

    return (struct module_start){
        file_header(ET_DYN, 4),
        {segment(PT_LOAD, PF_R | PF_X, 0, 0, PAGE, PAGE), segment(PT_LOAD, PF_R | PF_W, PAGE, PAGE, PAGE, PAGE),
         segment(PT_LOAD, PF_R, CONSTANTS - MODULE, CONSTANTS - MODULE, PAGE, PAGE),
         segment(PT_DYNAMIC, PF_R, dynamic, dynamic, 6 * sizeof(Elf64_Dyn), 6 * sizeof(Elf64_Dyn))},
        {{DT_GNU_HASH, {offsetof(struct module_start, gnu_hash)}},
         {DT_SYMTAB, {offsetof(struct module_start, symbols)}},
         {DT_STRTAB, {offsetof(struct module_start, names)}},
         {DT_STRSZ, {16}},
         {DT_SONAME, {1}}},
        {1, 1, 1, 0, 0, 0, 1, 1},
        {{0}, {1, ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), 0, 1, PAGE + VARIABLE, WORD}},
        "\0variable",
    };
}

/* With `is_extended`, the count of segments is in the section header. */
static struct headers make_headers(bool is_extended)
{
    uint64_t notes = offsetof(struct headers, thread_header);
    uint64_t notes_size = offsetof(struct headers, paths) + 3 * sizeof MODULE_PATH - notes;
    struct headers headers = {
        .file = file_header(ET_CORE, is_extended ? PN_XNUM : 1 + LOADS),
        .segments = {segment(PT_NOTE, 0, notes, 0, notes_size, 0),
                     segment(PT_LOAD, PF_R | PF_X, offsetof(struct example, module), MODULE, PAGE, PAGE),
                     segment(PT_LOAD, PF_R | PF_W, offsetof(struct example, data), DATA, PAGE, PAGE),
                     segment(PT_LOAD, PF_R, 0, CONSTANTS, 0, PAGE),
                     segment(PT_LOAD, PF_R | PF_W, offsetof(struct example, heap), HEAP, HEAP_SIZE, HEAP_SIZE),
                     segment(PT_LOAD, PF_R | PF_W, offsetof(struct example, stack), STACK, PAGE, PAGE)},
        .section = {.sh_info = 1 + LOADS},
        .thread_header = note_header(NT_PRSTATUS, sizeof headers.thread),
        .process_header = note_header(NT_PRPSINFO, sizeof headers.process),
        .vector_header = note_header(NT_AUXV, sizeof headers.vector),
        .vector = {{AT_PAGESZ, {PAGE}},
                   {AT_PHDR, {MODULE + sizeof(Elf64_Ehdr)}},
                   {AT_RANDOM, {STACK}},
                   {AT_SYSINFO_EHDR, {0}}},
        .files_header = note_header(NT_FILE, sizeof headers.files + sizeof headers.paths),
        .files = {3, PAGE, MODULE, DATA, 0, DATA, CONSTANTS, 1, CONSTANTS, CONSTANTS + PAGE, 2},
        .paths = MODULE_PATH "\0" MODULE_PATH "\0" MODULE_PATH,
    };

    headers.file.e_shoff = offsetof(struct headers, section);
    memcpy(headers.thread, &(struct elf_prstatus){.pr_pid = PID}, sizeof headers.thread);
    memcpy(headers.process, &(struct elf_prpsinfo){.pr_pid = PID, .pr_psargs = "fuzz it "}, sizeof headers.process);
    return headers;
}

/* The module's data begins with the head of a list of threads, whose one entry is in the heap. */
static void make_example(struct example *example, bool is_extended)
{
    uint64_t *links = &example->heap[LIST_LINKS / WORD];

    example->headers = make_headers(is_extended);
    example->module = make_module();
    example->data[0] = HEAP + LIST_LINKS;
    example->data[1] = HEAP + LIST_LINKS;
    example->data[VARIABLE / WORD] = HEAP;
    links[0] = DATA;
    links[1] = DATA;
    links[2] = PID;
    links[3] = MODULE / 2;
    links[4] = HEAP + PAGE - MODULE / 2;
    example->stack[0] = HEAP;
}

static void change(struct example *example, struct cursor *input)
{
    const struct {
        size_t offset;
        size_t size;
    } parts[] = {
        {0, offsetof(struct headers, thread)},
        {offsetof(struct headers, vector_header),
         offsetof(struct headers, paths) - offsetof(struct headers, vector_header)},
        {offsetof(struct example, module), sizeof example->module},
        {offsetof(struct example, heap) + LIST_LINKS, (size_t)6 * WORD},
        {0, sizeof *example - WORD},
    };
    size_t part = fuzz_choose(input, ARRAY_LENGTH(parts));
    uint8_t *place = (uint8_t *)example + parts[part].offset + fuzz_choose(input, parts[part].size / 4) * 4;
    uint64_t word;

    memcpy(&word, place, sizeof word);
    size_t bit = fuzz_choose(input, 64);
    const uint64_t choices[] = {0,
                                word ^ UINT64_C(1) << bit,
                                word + PAGE,
                                word - PAGE,
                                UINT64_MAX << bit,
                                UINT64_MAX >> bit,
                                MODULE + bit * PAGE};
    word = choices[fuzz_choose(input, ARRAY_LENGTH(choices))];
    memcpy(place, &word, sizeof word);
}

static void check_region(struct memory_source *source, const struct source_region *region)
{
    uint64_t size = region->end - region->start;
    uint64_t end = region->start;
    char text[16];

    REQUIRE(region->start < region->end && (region->start | region->end) % source->page_size == 0, "whole pages");
    REQUIRE(region->kind != REGION_MODULE || region->module < source->modules.count, "a module that exists");
    REQUIRE(memory_source_region(source, region->end - 1) == region, "a region is found by its address");
    REQUIRE(memory_source_resident(source, region->start + 1, region->end) < size, "no more is resident than exists");
    memory_source_text(source, region->end - 1, text, sizeof text);
    REQUIRE(memchr(text, '\0', sizeof text), "a text always ends");
    for (struct word_run run = {.address = region->start}; memory_source_next_run(source, &run, region->end);) {
        REQUIRE(run.count && run.address >= end, "runs ascend");
        end = run.address + run.count * WORD;
        REQUIRE(end <= region->end, "a run keeps to its range");
        REQUIRE(memory_source_word(source, end - WORD) == run.words[run.count - 1], "runs and words agree");
    }
}

static void measure_name(const struct code_symbol *symbol, void *context)
{
    *(size_t *)context += strlen(symbol->name);
}

static void check_unchanged(struct memory_source *source)
{
    REQUIRE(source->pid == PID && strcmp(source->core.command, "fuzz it") == 0, "the process is described");
    REQUIRE(source->modules.count == 1 && strcmp(source->core.program, MODULE_PATH) == 0, "the module is found");
    REQUIRE(memory_source_word(source, memory_source_find_export(source, 0, "variable")) == HEAP, "its data is read");
    REQUIRE(source->stacks.list.count == 2, "the stacks are found");
    REQUIRE(memory_source_word(source, CONSTANTS) == 0 && source->missing_file, "its file is missed");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    AUTO_FREE struct example *example = memory_allocate(1, sizeof *example);
    AUTO_CLOSE int file = memfd_create("core", MFD_CLOEXEC);
    AUTO_FREE char *path = text_format("/proc/self/fd/%d", file);
    CLEANUP(memory_source_deinit) struct memory_source source = {0};
    bool is_changed = size > 1;
    size_t length = sizeof *example;
    struct error error;

    make_example(example, fuzz_choose(&input, 2));
    if (fuzz_choose(&input, 8) == 1)
        length = fuzz_choose(&input, length);
    while (cursor_left(&input))
        change(example, &input);
    REQUIRE(write(file, example, length) == (ssize_t)length, "the file is written");
    if (!memory_source_open_core(&source, path, &error)) {
        REQUIRE(strstr(error.message, path) && (is_changed || core_native_machine == EM_NONE), error.message);
        return 0;
    }
    uint64_t end = 0;
    VECTOR_EACH (region, &source.regions) {
        REQUIRE(region->start >= end, "regions are sorted and do not overlap");
        end = region->end;
        check_region(&source, region);
    }
    for (uint32_t module = 0; module < source.modules.count; module++)
        memory_source_visit_symbols(&source, module, measure_name, &length);
    REQUIRE(source.anonymous_bytes <= sizeof *example, "no more is resident than the file has");
    if (!is_changed)
        check_unchanged(&source);
    return 0;
}
