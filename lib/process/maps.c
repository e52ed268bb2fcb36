#include "process/maps.h"

#include "base/constants.h"
#include "base/search.h"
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
    line = *line ? strchr(line + 1, ' ') : NULL; /* skips the device */
    if (!line)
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
    for (char *rest = maps->text; rest;)
        if (process_mapping_parse(strsep(&rest, "\n"), &mapping))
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
    size_t below = BINARY_SEARCH(index, maps->mappings.count, maps->mappings.items[index].end <= address);

    return below < maps->mappings.count ? &maps->mappings.items[below] : NULL;
}

const struct process_mapping *process_maps_find(const struct process_maps *maps, uint64_t address)
{
    const struct process_mapping *mapping = process_maps_seek(maps, address);

    return mapping && mapping->start <= address ? mapping : NULL;
}
