/* The checks that examine a model, which are in the files check_*.c, and what they share to word their findings. */
#pragma once

#include "doctor/diagnosis.h"
#include "doctor/model.h"
#include "doctor/rules.h"

struct examination {
    struct model *model;
    struct diagnosis *diagnosis;
};

/* Run them in this order, since each skips the openings in which an earlier one found a failure. */
void check_refusals(struct examination *examination);
void check_libraries(struct examination *examination);
void check_static_tls(struct examination *examination);
void check_symbols(struct examination *examination);
void check_runtimes(struct examination *examination);
void check_allocators(struct examination *examination);
void check_blind_spots(struct examination *examination);

/* Returns whether the loader would refuse this file in that opening, and adds the finding if so. */
bool check_refusal(struct examination *examination, struct opening *opening, const struct requester *file);

/* `subject` names the module at fault, or is NULL. The result is valid until the next finding is added. */
struct doctor_finding *doctor_finding_add(struct examination *examination, enum doctor_finding_kind kind,
                                          enum severity severity, const char *subject);
/* Appends the advice of this name from data/doctor.txt, with `value` in place of its {}. */
void doctor_finding_advise(struct doctor_finding *finding, const char *name, const char *value);
void doctor_finding_name_modules(struct doctor_finding *finding, const module_set *modules);
/* Marks the opening as failed, and adds an error whose first sentence says so. */
struct doctor_finding *doctor_finding_add_failure(struct examination *examination, enum doctor_finding_kind kind,
                                                  struct opening *opening, const char *subject);

/* Returns the module's file name, or its path if another module has that name too. */
const char *module_label(const struct examination *examination, const struct module *module);
/* Both return a text such as "a, b, c and 12 more", which the caller frees. */
char *describe_names(const struct examination *examination, const text_list *names);
char *describe_modules(const struct examination *examination, const module_set *modules);
