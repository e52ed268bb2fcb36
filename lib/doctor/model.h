/* The modules of one process, in the order of loading, and who needs whom.
 *
 * An opening is one piece of the loader's work: the program's start, or one dlopen. A model first follows the modules
 * that were seen in a process, if there is one, and may then predict further openings by searching for files. */
#pragma once

#include "doctor/search.h"

#define STILL_LOADED INT64_MAX

struct member_list {
    struct member **items;
    size_t count;
    size_t capacity;
};

/* A module that was seen in a process. */
struct sighting {
    char *path;
    const struct object *object; /* NULL if `obstacle` says why it could not be inspected */
    char *obstacle;
    char *opener; /* who called dlopen, or NULL */
    int64_t loaded_ms;
    int64_t unloaded_ms;
    uint64_t start; /* its addresses, in a recording */
    uint64_t end;
    bool ran;      /* its code is known to have run, so its dlopen succeeded */
    uint64_t bias; /* in a live process, like the next */
    uint64_t link_map;
    bool is_taken; /* by the model */
};

struct need {
    const char *name;
    struct member *member; /* NULL if none is known to satisfy it */
};

struct member {
    struct requester file;
    const char *name;
    struct opening *opening;
    const struct sighting *sighting; /* NULL if it is predicted */
    VECTOR(struct need) needs;
};

enum outcome {
    OUTCOME_PREDICTED,
    OUTCOME_LOADED,
    OUTCOME_UNDONE, /* unloaded at once: it failed, or it was closed straight away */
};

struct opening {
    struct member_list scope; /* what was asked for, and then all that it needs, breadth first */
    enum outcome outcome;
    bool is_start;
    bool is_partial; /* some module of its scope is missing or could not be read */
    bool has_failed; /* set by the checks */
};

/* Start with the elf cache, the environment, and zeros. */
struct model {
    struct elf_cache *elf_cache;
    struct environment environment;
    int32_t pid; /* 0 for files */
    VECTOR(struct sighting) sightings;
    size_t first_untaken;
    bool is_unordered; /* the sightings are only roughly in the order of loading */

    struct member_list members;
    VECTOR(struct opening *) openings;
    struct member_list global; /* where every lookup begins */
    bool knows_global;         /* otherwise, any dlopen may have added to it unseen */
    bool lacks_program;
    bool died_in_loader;
    const struct live_memory *memory; /* NULL unless GOTs can be read */
};

void model_deinit(struct model *model);

/* Takes all the sightings, of which the first is the program. None may be added afterwards. */
void model_follow_sightings(struct model *model);
/* With no program, this starts a stand-in that has only libc. */
void model_predict_start(struct model *model, const struct object *program);
void model_predict_dlopen(struct model *model, const struct object *object, const char *path);

bool members_coexist(const struct member *left, const struct member *right);
/* Whether it can be inspected, is not memtrack's tracer, and was not seen to fail to load. */
bool member_counts(const struct member *member);

bool member_list_has(const struct member_list *list, const struct member *member);
/* Does nothing if it is there already. */
void member_list_add(struct member_list *list, struct member *member);
/* Adds all that the list's members need, breadth first. */
void member_list_add_needs(struct member_list *list);

static inline void member_list_deinit(struct member_list *list)
{
    VECTOR_FREE(list);
}
