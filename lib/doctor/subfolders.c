#include "doctor/subfolders.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/auxv.h>

#include "base/text.h"

enum { MAX_LEGACY_PARTS = 4 };

/* Features are named as in /proc/cpuinfo, and "-name" is one that has to be absent. */
struct requirement {
    const char *name;
    const char *features;
    uint64_t legacy_bit;
};

#define X86_64_V2 "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3 "
#define X86_64_V3 X86_64_V2 "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave "
#define X86_64_V4 X86_64_V3 "avx512f avx512bw avx512cd avx512dq avx512vl "

/* Each of these lists has the best first. */
static const struct requirement levels[] = {
    {"x86-64-v4", .features = X86_64_V4},
    {"x86-64-v3", .features = X86_64_V3},
    {"x86-64-v2", .features = X86_64_V2},
};
static const struct requirement platforms[] = {
    {"xeon_phi", .features = "GenuineIntel avx512cd avx512er avx512pf"},
    {"haswell", .features = "GenuineIntel avx2 fma bmi1 bmi2 abm movbe popcnt"},
};
static const struct requirement legacy_capabilities[] = {
    {"atomics", "atomics", 1 << 8},
    {"avx512_1", "GenuineIntel avx512cd avx512bw avx512dq avx512vl -avx512er", 1 << 2},
    {"x86_64", "lm", 1 << 1},
};

struct processor {
    char *features;
    const struct feature_mask *mask;
};

/* Returns the lines of /proc/cpuinfo that have the vendor and the features of the first processor. */
static char *read_features(void)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    char *features = text_copy("");

    while (file && getline(&line, &capacity, file) > 1)
        if (text_starts_with(line, "vendor_id") || text_starts_with(line, "flags") ||
            text_starts_with(line, "Features"))
            text_append(&features, " ", "%s", line);
    if (file)
        fclose(file);
    return features;
}

static bool has_word(const char *list, const char *word)
{
    AUTO_FREE char *copy = text_copy(list);

    for (char *rest = copy; rest;)
        if (strcmp(strsep(&rest, " ,\n"), word) == 0)
            return true;
    return false;
}

/* glibc spells a feature in capitals, and calls the kernel's abm LZCNT. */
static bool is_masked(const struct feature_mask *mask, const char *feature)
{
    AUTO_FREE char *change = text_format("-%s", strcmp(feature, "abm") == 0 ? "lzcnt" : feature);

    for (char *letter = change; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return has_word(mask->changes, change);
}

static bool meets(const struct processor *processor, const struct requirement *requirement)
{
    AUTO_FREE char *copy = text_copy(requirement->features);

    for (char *rest = NULL, *word = strtok_r(copy, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        bool is_wanted = *word != '-';
        const char *feature = is_wanted ? word : word + 1;
        bool is_usable = has_word(processor->features, feature) && !is_masked(processor->mask, feature);

        if (is_usable != is_wanted)
            return false;
    }
    return true;
}

static const char *find_platform(const struct processor *processor)
{
    for (size_t index = 0; index < ARRAY_LENGTH(platforms); index++)
        if (meets(processor, &platforms[index]))
            return platforms[index].name;
    return (const char *)getauxval(AT_PLATFORM);
}

/* Every subset of the parts is a subfolder. The subsets are ordered as binary numbers are, from the highest down, with
 * the first part as the highest bit. */
static void add_legacy_folders(struct subfolders *subfolders, const struct processor *processor)
{
    const char *parts[MAX_LEGACY_PARTS] = {"tls"};
    unsigned count = 1;

    if (subfolders->platform)
        parts[count++] = subfolders->platform;
    for (size_t index = 0; index < ARRAY_LENGTH(legacy_capabilities) && count < MAX_LEGACY_PARTS; index++) {
        const struct requirement *capability = &legacy_capabilities[index];

        if ((capability->legacy_bit & processor->mask->legacy_bits) && meets(processor, capability))
            parts[count++] = capability->name;
    }
    for (unsigned choice = (1U << count) - 1; choice; choice--) {
        struct subfolder *subfolder = VECTOR_ADD(&subfolders->list);

        subfolder->legacy_parts = (unsigned)__builtin_popcount(choice);
        for (unsigned part = 0; part < count; part++)
            if (choice & 1U << (count - 1 - part))
                text_append(&subfolder->name, "", "/%s", parts[part]);
    }
}

void subfolders_init(struct subfolders *subfolders, struct loader_traits traits, const struct feature_mask *mask)
{
    AUTO_FREE char *features = read_features();
    struct processor processor = {features, mask};

    *subfolders = (struct subfolders){.platform = find_platform(&processor)};
    for (size_t index = 0; index < ARRAY_LENGTH(levels); index++)
        if (traits.searches_levels && meets(&processor, &levels[index]))
            VECTOR_ADD(&subfolders->list)->name = text_format("/glibc-hwcaps/%s", levels[index].name);
    if (traits.searches_legacy_folders)
        add_legacy_folders(subfolders, &processor);
    VECTOR_ADD(&subfolders->list)->name = text_copy("");
}

void subfolders_deinit(struct subfolders *subfolders)
{
    VECTOR_EACH (subfolder, &subfolders->list)
        free(subfolder->name);
    VECTOR_FREE(&subfolders->list);
}
