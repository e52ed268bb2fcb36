#include "scan/smaps.h"

#include "base/constants.h"
#include "base/search.h"
#include "base/text.h"
#include "process/maps.h"
#include "process/proc.h"

uint64_t smaps_parse_field(const char *text, const char *label)
{
    const char *found = text ? strstr(text, label) : NULL;

    return found ? strtoull(found + strlen(label), NULL, DECIMAL) * KIB : 0;
}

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
            *fields[index].sum += smaps_parse_field(line, fields[index].label);
}

void smaps_read_once(struct smaps *smaps, int32_t pid)
{
    AUTO_FREE char *text = smaps->was_read ? NULL : proc_read(pid, "smaps", NULL);
    struct process_mapping heading;

    smaps->was_read = true;
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");

        if (process_mapping_parse(line, &heading))
            *VECTOR_ADD(&smaps->mappings) =
                (struct mapping_usage){.start = heading.start, .end = heading.end, .is_shared = heading.shared};
        else if (smaps->mappings.count)
            parse_size(line, &smaps->mappings.items[smaps->mappings.count - 1]);
    }
}

const struct mapping_usage *smaps_find(const struct smaps *smaps, uint64_t address)
{
    const struct mapping_usage *usages = smaps->mappings.items;
    size_t below = BINARY_SEARCH(index, smaps->mappings.count, usages[index].end <= address);

    return below < smaps->mappings.count && usages[below].start <= address ? &usages[below] : NULL;
}
