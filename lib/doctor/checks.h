/* The checks of one model, each in a file of its own, and how they word their findings. */
#pragma once

#include "doctor/doctor.h"
#include "doctor/model.h"

struct examination {
    struct model *model;
    const struct doctor_rules *doctor_rules;
    struct diagnosis *diagnosis;
};

/* In this order, since each skips the openings in which an earlier one found a failure. */
void check_refusals(struct examination *examination);
void check_libraries(struct examination *examination);
void check_static_tls(struct examination *examination);
void check_symbols(struct examination *examination);
void check_runtimes(struct examination *examination);
void check_allocators(struct examination *examination);
void check_blind_spots(struct examination *examination);

/* Returns whether the loader would refuse this file in that opening, and adds the finding if so. */
bool check_refusal(struct examination *examination, struct opening *opening, const struct requester *file);

/* The result lasts until the next finding is added. */
struct doctor_finding *doctor_finding_add(struct examination *examination, enum doctor_finding_kind kind,
                                          enum severity severity);
void doctor_finding_deinit(struct doctor_finding *finding);
/* Adds a sentence to the message. */
void doctor_finding_say(struct doctor_finding *finding, const char *format, ...) __attribute__((format(printf, 2, 3)));
void doctor_finding_name_module(struct doctor_finding *finding, const char *name);
void doctor_finding_name_members(struct doctor_finding *finding, const struct member_list *members);
/* Marks the opening as failed, and begins an error with a sentence that says so. `subject` is the name of the module
 * that is at fault. */
struct doctor_finding *doctor_finding_add_failure(struct examination *examination, enum doctor_finding_kind kind,
                                                  struct opening *opening, const char *subject);

/* Its file name, or its path if another module has that name too. */
const char *member_label(const struct examination *examination, const struct member *member);
/* "a, b, c and 12 more". The caller frees these two. */
char *describe_names(const struct examination *examination, const char *const *names, size_t count);
char *describe_members(const struct examination *examination, const struct member_list *members);
