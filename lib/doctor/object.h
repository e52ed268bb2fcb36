/* One ELF file as the loader sees it: what it needs, exports and refers to, and its thread-local storage.
 *
 * All of it comes from the segments, since the loader never reads sections. Nothing that is read is trusted, and all
 * texts last as long as the object. */
#pragma once

#include "base/map.h"
#include "doctor/diagnosis.h"
#include "elf/code_image.h"
#include "hooks/rules.h"

/* All the relocations that name one symbol. A call of the module's own function has one, unless the linker bound it. */
struct reference {
    const char *name;
    const char *version; /* or NULL */
    uint64_t slot;       /* the address of its entry in the GOT, or 0 */
    bool is_weak;
    bool is_own;  /* the module defines it too */
    bool is_lazy; /* it may stay unbound until the first call */
    bool needs_static_tls;
    bool prefers_static_tls;
};

struct version {
    uint16_t number;
    const char *name;
    const char *library; /* the library that must define it; NULL for a version that this module defines */
    bool is_weak;
};

/* The allocators that a module has in itself, as opposed to those that it imports. */
struct own_allocators {
    bool has_malloc;
    bool has_new;         /* it has an operator new that does more than call malloc */
    const char *known;    /* the name of an allocator whose symbols it has, or NULL */
    const char *stripped; /* the name of one that only its strings give away, or NULL */
    text_list blind_spots;
};

/* The ways in which builds of glibc's loader differ. They are read from the loader's own file, since a program may run
 * on another glibc than memtrack does, and distributions add later features to old versions. */
struct loader_traits {
    bool searches_levels;         /* subfolders such as glibc-hwcaps/x86-64-v3 */
    bool searches_legacy_folders; /* subfolders such as tls/haswell/x86_64 */
    bool has_multiarch_folders;   /* Debian's /lib/x86_64-linux-gnu, in place of /lib64 */
    bool fixes_stack_at_start;    /* a dlopen cannot make the stack executable */
    bool can_force_stack;         /* it knows the tunable glibc.rtld.execstack=2 */
};

struct object {
    char *real_path;
    dev_t device;
    ino_t inode;
    char *build_id;    /* in hexadecimal, or NULL */
    char *interpreter; /* the path of a program's loader, or NULL */
    const char *soname;
    const char *rpath; /* NULL if there is a RUNPATH, which overrides it */
    const char *runpath;
    bool is_program;
    bool is_symbolic;
    bool binds_now;
    bool skips_default_folders;
    bool forbids_dlopen;
    bool describes_stack; /* it has a GNU_STACK header */
    bool needs_executable_stack;
    struct loader_traits traits; /* valid only if this file is the loader */
    uint64_t first_address;      /* the address of its ELF header */
    uint64_t tls_size;
    uint64_t tls_alignment;
    bool needs_static_tls; /* this and the next are about variables that have no symbol */
    bool prefers_static_tls;
    VECTOR(const char *) needs;
    VECTOR(struct version) versions;
    VECTOR(struct reference) references;
    struct own_allocators allocators;

    /* For object.c alone. */
    struct buffer strings;
    struct buffer symbols;
    struct buffer symbol_versions;
    struct map first_export; /* by the hash of a name */
    uint32_t *next_export;   /* by symbol */
};

/* Returns NULL if the tables are damaged. */
struct object *object_create(const struct code_image *image);
void object_destroy(struct object *object);
/* Fills `object->allocators`. The rules must outlive the object. */
void own_allocators_find(struct object *object, const struct code_image *image, const struct hook_rules *rules);

/* The definition that would satisfy a reference, or NULL. `version` may be NULL. */
const GElf_Sym *object_find_export(const struct object *object, const char *name, const char *version);
const struct reference *object_find_reference(const struct object *object, const char *name);
/* Returns NULL if that symbol is not exported. The first symbol has the index 1. */
const char *object_export_name(const struct object *object, size_t index);
size_t object_symbol_count(const struct object *object);
/* Whether the object defines versions, but not this one. */
bool object_lacks_version(const struct object *object, const char *name);
bool object_is_loader(const struct object *object);
bool object_is_tracer(const struct object *object);
