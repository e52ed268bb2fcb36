#include "elf/lazy_section.h"

#include <endian.h>
#include <zlib.h>

#define LEGACY_MAGIC "ZLIB"

enum {
    PLAIN_CHUNK_SIZE = 4096,
    INFLATE_INPUT_SIZE = 32 * 1024,
    INFLATE_STEP = 128 * 1024, /* zlib copies its 32 KiB window after every call, so small steps are slow */
    MAX_DEFLATE_RATIO = 1032,
    STRING_STEP = 256,
};

struct inflater {
    z_stream stream;
    uint64_t consumed;
    uint8_t input[INFLATE_INPUT_SIZE];
};

struct legacy_header {
    char magic[sizeof LEGACY_MAGIC - 1];
    uint64_t big_endian_size;
} __attribute__((packed));

static bool take_header(struct lazy_section *section, void *header, size_t size)
{
    if (section->stored_size < size || !elf_file_read(section->file, section->stored_offset, header, size))
        return false;
    section->stored_offset += size;
    section->stored_size -= size;
    return true;
}

static uint64_t take_inflated_size(struct lazy_section *section, bool is_legacy)
{
    struct legacy_header legacy;
    ElfW(Chdr) header;

    if (!is_legacy)
        return take_header(section, &header, sizeof header) && header.ch_type == ELFCOMPRESS_ZLIB ? header.ch_size : 0;
    if (!take_header(section, &legacy, sizeof legacy) || memcmp(legacy.magic, LEGACY_MAGIC, sizeof legacy.magic) != 0)
        return 0;
    return be64toh(legacy.big_endian_size);
}

void lazy_section_init(struct lazy_section *section, const struct elf_file *file, const char *suffix)
{
    AUTO_FREE char *name = text_format(".debug_%s", suffix);
    AUTO_FREE char *legacy_name = text_format(".zdebug_%s", suffix);
    const GElf_Shdr *modern = elf_file_find_section(file, name);
    const GElf_Shdr *header = modern ? modern : elf_file_find_section(file, legacy_name);

    *section = (struct lazy_section){.file = file};
    if (!header)
        return;
    section->stored_offset = header->sh_offset;
    section->stored_size = header->sh_size;
    section->is_compressed = !modern || (header->sh_flags & SHF_COMPRESSED);
    section->size = section->is_compressed ? take_inflated_size(section, !modern) : header->sh_size;
    if (section->size / MAX_DEFLATE_RATIO > section->stored_size)
        section->size = 0;
}

/* This is final: with a `stored_size` of 0, no later load inflates any more. */
static void stop_inflating(struct lazy_section *section)
{
    if (section->inflater)
        inflateEnd(&section->inflater->stream);
    free(section->inflater);
    section->inflater = NULL;
    section->stored_size = 0;
}

void lazy_section_deinit(struct lazy_section *section)
{
    stop_inflating(section);
    free(section->loaded_chunks);
    *section = (struct lazy_section){0};
}

static bool start_inflating(struct lazy_section *section)
{
    section->inflater = memory_allocate(1, sizeof *section->inflater);
    /* The checksum comes last, after the bytes have been used, so computing it would gain nothing. */
    return inflateInit(&section->inflater->stream) == Z_OK && inflateValidate(&section->inflater->stream, 0) == Z_OK;
}

/* Returns whether there is more to inflate. */
static bool inflate_step(struct lazy_section *section)
{
    if (!section->inflater && !start_inflating(section))
        return false;
    struct inflater *inflater = section->inflater;
    z_stream *stream = &inflater->stream;

    if (!stream->avail_in) {
        size_t size = MIN(sizeof inflater->input, section->stored_size - inflater->consumed);

        if (!elf_file_read(section->file, section->stored_offset + inflater->consumed, inflater->input, size))
            return false;
        inflater->consumed += size;
        stream->next_in = inflater->input;
        stream->avail_in = (uInt)size;
    }
    stream->next_out = section->bytes + section->inflated_size;
    stream->avail_out = (uInt)MIN(INFLATE_STEP, section->size - section->inflated_size);
    int status = inflate(stream, Z_NO_FLUSH);
    section->inflated_size = (uint64_t)(stream->next_out - section->bytes);
    return status == Z_OK && section->inflated_size < section->size;
}

static bool inflate_until(struct lazy_section *section, uint64_t end)
{
    while (section->inflated_size < end && section->stored_size)
        if (!inflate_step(section))
            stop_inflating(section);
    return section->inflated_size >= end;
}

/* A chunk is never read twice, so bytes that libdw has checked cannot change under it. */
static bool read_chunks(struct lazy_section *section, uint64_t offset, uint64_t end)
{
    if (!section->loaded_chunks)
        section->loaded_chunks = memory_allocate(section->size / PLAIN_CHUNK_SIZE + 1, sizeof(bool));
    for (uint64_t chunk = offset / PLAIN_CHUNK_SIZE; chunk * PLAIN_CHUNK_SIZE < end; chunk++) {
        uint64_t first = chunk;

        while (chunk * PLAIN_CHUNK_SIZE < end && !section->loaded_chunks[chunk])
            chunk++;
        if (chunk == first)
            continue;
        uint64_t start = first * PLAIN_CHUNK_SIZE;
        uint64_t size = MIN(chunk * PLAIN_CHUNK_SIZE, section->size) - start;
        if (!elf_file_read(section->file, section->stored_offset + start, section->bytes + start, size)) {
            memset(section->bytes + start, 0, size);
            return false;
        }
        memset(section->loaded_chunks + first, true, chunk - first);
    }
    return true;
}

bool lazy_section_load(struct lazy_section *section, uint64_t offset, uint64_t size)
{
    if (offset >= section->size)
        return false;
    uint64_t end = offset + MIN(size, section->size - offset);
    return section->is_compressed ? inflate_until(section, end) : read_chunks(section, offset, end);
}

bool lazy_section_load_string(struct lazy_section *section, uint64_t offset)
{
    for (; lazy_section_load(section, offset, STRING_STEP); offset += STRING_STEP)
        if (memchr(section->bytes + offset, '\0', MIN(STRING_STEP, section->size - offset)))
            return true;
    return false;
}
