#include "process/maps.h"

#include <sys/mman.h>

#include "base/constants.h"
#include "process/proc.h"

enum { PERMISSION_LETTERS = 4 };

static const char deleted_suffix[] = " (deleted)";

bool process_mapping_parse(char *line, struct process_mapping *mapping)
{
    mapping->start = strtoull(line, &line, HEXADECIMAL);
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, HEXADECIMAL);
    if (strlen(line) <= 1 + PERMISSION_LETTERS)
        return false;
    const char *letters = line + 1;
    mapping->protection = (letters[0] == 'r' ? PROT_READ : 0) | (letters[1] == 'w' ? PROT_WRITE : 0) |
                          (letters[2] == 'x' ? PROT_EXEC : 0);
    mapping->shared = letters[3] == 's';
    mapping->offset = strtoull(letters + PERMISSION_LETTERS, &line, HEXADECIMAL);
    if (!*line || !(line = strchr(line + 1, ' ')))
        return false;
    mapping->inode = strtoull(line, &line, DECIMAL);
    line += strspn(line, " ");
    size_t length = strlen(line);
    mapping->deleted =
        length >= strlen(deleted_suffix) && !strcmp(line + length - strlen(deleted_suffix), deleted_suffix);
    if (mapping->deleted)
        line[length - strlen(deleted_suffix)] = '\0';
    mapping->path = line;
    return true;
}

bool process_maps_read(struct process_maps *maps, int32_t pid)
{
    struct process_mapping mapping;

    process_maps_deinit(maps);
    maps->text = proc_read(pid, "maps", NULL);
    for (char *rest = maps->text, *line; (line = strsep(&rest, "\n"));)
        if (process_mapping_parse(line, &mapping))
            *VECTOR_ADD(&maps->mappings) = mapping;
    return maps->mappings.count;
}

void process_maps_deinit(struct process_maps *maps)
{
    VECTOR_FREE(&maps->mappings);
    free(maps->text);
    maps->text = NULL;
}

const struct process_mapping *process_maps_seek(const struct process_maps *maps, uint64_t address)
{
    size_t low = 0;

    for (size_t high = maps->mappings.count; low < high;) {
        size_t middle = (low + high) / 2;

        if (maps->mappings.items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low < maps->mappings.count ? &maps->mappings.items[low] : NULL;
}

const struct process_mapping *process_maps_find(const struct process_maps *maps, uint64_t address)
{
    const struct process_mapping *mapping = process_maps_seek(maps, address);

    return mapping && mapping->start <= address ? mapping : NULL;
}
