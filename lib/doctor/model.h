/* The modules of one process, in the order of loading, and which needs which.
 *
 * An *opening* is one piece of the loader's work: the program's start, or one dlopen. If there is a process, a model
 * first works out the openings from its *observations*, the modules that were seen in it. It may then predict further
 * openings by searching for files. */
#pragma once

#include "doctor/search.h"

#define STILL_LOADED INT64_MAX

/* An ordered set that does not own its modules. All zeros is empty. */
typedef VECTOR(struct module *) module_set;

struct observation {
    char *path;
    const struct object *object; /* NULL if `obstacle` says why it could not be inspected */
    char *obstacle;
    char *opener; /* the code that called dlopen, or NULL */
    int64_t loaded_ms;
    int64_t unloaded_ms;
    uint64_t start; /* this and `end` are its addresses, in a recording */
    uint64_t end;
    bool ran;      /* its code is known to have run, so its dlopen succeeded */
    uint64_t bias; /* this and `link_map` are known in a live process */
    uint64_t link_map;
    bool is_taken; /* a module has been made from it */
};

/* One DT_NEEDED entry. */
struct need {
    const char *name;
    struct module *module; /* NULL if none is known to satisfy it */
};

struct module {
    struct requester file;
    const char *name;
    struct opening *opening;
    const struct observation *observation; /* NULL if it is predicted */
    VECTOR(struct need) needs;
};

enum outcome {
    OUTCOME_PREDICTED,
    OUTCOME_LOADED,
    OUTCOME_UNDONE, /* unloaded at once: it failed, or it was closed straight away */
};

struct opening {
    module_set scope; /* what was asked for, and then all that it needs, breadth first */
    enum outcome outcome;
    bool is_start;
    bool is_partial; /* some module of its scope is missing or could not be read */
    bool has_failed; /* set by the checks */
};

/* Start with the ELF cache and the environment, and the rest zero. */
struct model {
    struct elf_cache *elf_cache;
    struct environment environment;
    int32_t pid; /* 0 if only files are examined */
    VECTOR(struct observation) observations;
    size_t first_untaken;
    bool is_unordered; /* the observations are only roughly in the order of loading */

    module_set modules;
    VECTOR(struct opening *) openings;
    module_set global;   /* where every lookup begins */
    bool knows_global;   /* otherwise, any dlopen may have added to it unseen */
    bool lacks_program;  /* only libraries were named, so the start is a stand-in */
    bool died_in_loader; /* the process exited with the status that the loader uses */
    bool has_memory;     /* the process is live, and its GOTs can be read */
    int memory;          /* then this is /proc/PID/mem, which the model owns */
};

void model_deinit(struct model *model);

static inline bool model_read_memory(const struct model *model, uint64_t address, void *bytes, size_t size)
{
    return pread(model->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* Makes modules and openings from all the observations, the first of which is the program. Add none afterwards. */
void model_follow_observations(struct model *model);
/* With no program, this starts a stand-in that has only libc. */
void model_predict_start(struct model *model, const struct object *program);
void model_predict_dlopen(struct model *model, const struct object *object, const char *path);

/* Whether the two were ever loaded at the same time. */
bool modules_coexist(const struct module *left, const struct module *right);
/* Whether the module can be inspected, is not memtrack's tracer, and was not seen to fail to load. */
bool module_is_relevant(const struct module *module);

bool module_set_has(const module_set *set, const struct module *module);
/* Does nothing if the module is in the set already. */
void module_set_add(module_set *set, struct module *module);
/* Adds all that the set's modules need, breadth first. */
void module_set_add_needs(module_set *set);
