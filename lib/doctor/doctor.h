/* Why libraries do not load or bind together, and which allocator each one gets: the entry points for front ends.
 *
 * Files and processes are only read, never mapped or run. The texts of a finding quote names from untrusted files, and
 * have to be made printable before they are shown. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#include <stdint.h>

enum doctor_finding_kind {
    DOCTOR_STATIC_TLS,
    DOCTOR_MISSING_LIBRARY,
    DOCTOR_UNDEFINED_SYMBOL,
    DOCTOR_EXECUTABLE_STACK,
    DOCTOR_NO_DLOPEN,
    DOCTOR_SYMBOL_CLASH,
    DOCTOR_DUPLICATE_RUNTIME,
    DOCTOR_ALLOCATOR_OVERRIDE,
    DOCTOR_BLIND_SPOT,
    DOCTOR_KIND_COUNT
};

enum severity {
    SEVERITY_ERROR,   /* something does not load */
    SEVERITY_WARNING, /* it loads, and may go wrong later */
    SEVERITY_NOTE,
    SEVERITY_INFO, /* a description that even a healthy process has */
    SEVERITY_COUNT
};

extern const char *const doctor_finding_kind_names[DOCTOR_KIND_COUNT];
extern const char *const severity_names[SEVERITY_COUNT];

struct doctor_finding {
    enum doctor_finding_kind kind;
    enum severity severity;
    int32_t pid;            /* the first process that it is true of; 0 if there is none in particular */
    uint32_t process_id;    /* the same, in a recording */
    VECTOR(char *) modules; /* file names, the subject first */
    char *message;
    char *advice;
};

/* Start with `is_verbose`, and zeros. It needs diagnosis_deinit even after a failure. */
struct diagnosis {
    bool is_verbose;                        /* lists in messages are not shortened */
    VECTOR(struct doctor_finding) findings; /* the most severe first */
    size_t module_count;                    /* of distinct files that were inspected */
    size_t process_count;
    const char *basis; /* a sentence on how bindings are known; NULL if there was no process to inspect */
};

struct analysis;

/* For the processes that pass the analysis's filter. Its recording must still be connected. */
bool doctor_examine_recording(struct diagnosis *diagnosis, struct analysis *analysis, struct error *error);
/* For the live process `pid`, if that is not 0, and for what would happen if it opened `paths` in turn. With no
 * process, the first of `paths` may be the program. */
bool doctor_examine(struct diagnosis *diagnosis, int32_t pid, const char *const *paths, size_t path_count,
                    struct error *error);
void diagnosis_deinit(struct diagnosis *diagnosis);
