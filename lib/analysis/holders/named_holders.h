/* The holders of some memory as reports name them. They own their texts, so they outlast the snapshot. */
#pragma once

#include "analysis/holders/holder_list.h"
#include "analysis/holders/holder_shares.h"

/* How the things in a holder come to keep far more than they seem to. */
enum holder_means { MEANS_PLAIN, MEANS_VIEWS, MEANS_GRAPHS, MEANS_TRACEBACKS };

struct named_holder {
    char *path;
    char *type;  /* or NULL */
    char *label; /* the path with the type */
    struct main_types contents;
    enum holder_kind kind;
    enum holder_role role;
    enum holder_means means;
    bool is_shared;          /* the path names several variables, each of which keeps all of it */
    uint64_t bytes;          /* its part of the memory in question */
    uint64_t retained_bytes; /* with all else that it keeps */
};

/* All zeros means that none is known. The amounts are those of the snapshot. */
struct named_holders {
    VECTOR(struct named_holder); /* the largest first */
    uint64_t total_bytes;
    int64_t ms;
};

/* It frees the shares. */
struct named_holders named_holders_make(struct holder_shares shares);
void named_holders_deinit(struct named_holders *holders);

/* The holder that has most of the memory, or NULL if there is none or the memory is split. */
const struct named_holder *named_holders_find_main(const struct named_holders *holders);
/* That holder's path. It is NULL for lost blocks too, since nothing keeps those. */
const char *named_holders_find_path(const struct named_holders *holders);
