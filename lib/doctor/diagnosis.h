/* What the doctor finds. The texts of a finding quote names from untrusted files, so they have to be made printable
 * before they are shown. */
#pragma once

#include "base/vector.h"

/* A list that owns its texts. All zeros is empty. */
typedef VECTOR(char *) text_list;

static inline void text_list_deinit(text_list *list)
{
    VECTOR_FREE_EACH(list, free);
}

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
    int32_t pid;         /* the first process that the finding is true of; 0 if none in particular */
    uint32_t process_id; /* that process's id in a recording */
    text_list modules;   /* file names; the first is the module at fault */
    char *message;
    char *advice;
};

/* Start with `is_verbose` set, and the rest zero. It needs diagnosis_deinit even after a failure. */
struct diagnosis {
    bool is_verbose;                        /* lists in messages are not shortened */
    VECTOR(struct doctor_finding) findings; /* the most severe first */
    size_t module_count;                    /* of distinct files that were inspected */
    size_t process_count;
    const char *basis; /* a sentence on how bindings are known; NULL if there was no process to inspect */
};

void diagnosis_deinit(struct diagnosis *diagnosis);
/* Puts the most severe findings first, and keeps one of each message that several processes or loads have in common. */
void diagnosis_sort(struct diagnosis *diagnosis);

static inline bool doctor_finding_is_problem(const struct doctor_finding *finding)
{
    return finding->severity == SEVERITY_ERROR || finding->severity == SEVERITY_WARNING;
}

/* The diagnosis must be sorted. */
static inline bool diagnosis_is_healthy(const struct diagnosis *diagnosis)
{
    return !diagnosis->findings.count || !doctor_finding_is_problem(diagnosis->findings.items);
}

/* Adds a sentence to the message. */
void doctor_finding_say(struct doctor_finding *finding, const char *format, ...) PRINTF_LIKE(2);
void doctor_finding_name_module(struct doctor_finding *finding, const char *name);
