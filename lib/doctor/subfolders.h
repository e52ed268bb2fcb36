/* In each folder on its path, the loader first tries the subfolders that are meant for this kind of processor. */
#pragma once

#include "doctor/object.h"

struct subfolder {
    char *name;            /* with a slash before each part; empty for the folder itself */
    unsigned legacy_parts; /* 3 for /tls/haswell/x86_64, and 0 for one of glibc-hwcaps */
};

/* In the order of the search, so the folder itself is the last. */
struct subfolders {
    VECTOR(struct subfolder) list;
    const char *platform; /* what $PLATFORM stands for; may be NULL */
};

/* The tunables that hide features of the processor from the loader. */
struct feature_mask {
    char *changes;        /* glibc.cpu.hwcaps, such as "-AVX2,-FMA", or NULL */
    uint64_t legacy_bits; /* glibc.cpu.hwcap_mask */
};

/* Lists the subfolders for this machine's processor. */
void subfolders_init(struct subfolders *subfolders, struct loader_traits traits, const struct feature_mask *mask);
void subfolders_deinit(struct subfolders *subfolders);
