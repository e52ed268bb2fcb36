/* The ways in which builds of glibc's loader differ. They are read from the loader's own file, since a program may run
 * on another glibc than memtrack does, and distributions add later features to old versions. */
#pragma once

#include "elf/code_image.h"

struct loader_traits {
    bool searches_levels;         /* subfolders such as glibc-hwcaps/x86-64-v3 */
    bool searches_legacy_folders; /* subfolders such as tls/haswell/x86_64 */
    bool has_multiarch_folders;   /* Debian's /lib/x86_64-linux-gnu, in place of /lib64 */
    bool fixes_stack_at_start;    /* a dlopen cannot make the stack executable */
    bool can_force_stack;         /* it knows the tunable glibc.rtld.execstack=2 */
};

/* `image` must be that of a loader's file. */
struct loader_traits loader_traits_read(const struct code_image *image);
