#include "daemon/inspect/smaps.h"

#include <stddef.h>

#include "base/constants.h"
#include "base/text.h"
#include "process/maps.h"
#include "process/proc.h"

static void parse_size(const char *line, struct mapping_usage *usage)
{
    const struct {
        const char *label;
        uint64_t *sum;
    } fields[] = {
        {"Rss:", &usage->rss},
        {"Pss:", &usage->pss},
        {"Anonymous:", &usage->anonymous},
        {"Private_Dirty:", &usage->private_dirty},
        {"Swap:", &usage->outside_rss},
        {"Shared_Hugetlb:", &usage->outside_rss},
        {"Private_Hugetlb:", &usage->outside_rss},
    };

    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++)
        if (text_starts_with(line, fields[index].label))
            *fields[index].sum += strtoull(line + strlen(fields[index].label), NULL, DECIMAL) * KIB;
}

void smaps_read_once(struct smaps *smaps, int32_t pid)
{
    AUTO_FREE char *text = smaps->was_read ? NULL : proc_read(pid, "smaps", NULL);
    struct process_mapping heading;

    smaps->was_read = true;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (process_mapping_parse(line, &heading))
            *VECTOR_ADD(&smaps->mappings) =
                (struct mapping_usage){.start = heading.start, .end = heading.end, .is_shared = heading.shared};
        else if (smaps->mappings.count)
            parse_size(line, &smaps->mappings.items[smaps->mappings.count - 1]);
    }
}

void smaps_deinit(struct smaps *smaps)
{
    VECTOR_FREE(&smaps->mappings);
}

static int compare_with_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping_usage *usage = item;

    return (address >= usage->end) - (address < usage->start);
}

const struct mapping_usage *smaps_find(const struct smaps *smaps, uint64_t address)
{
    if (!smaps->mappings.count)
        return NULL;
    return bsearch(&address, smaps->mappings.items, smaps->mappings.count, sizeof *smaps->mappings.items,
                   compare_with_address);
}
