/* Which module a reference reaches. memtrack's tracer only passes calls on, so it is looked through. */
#pragma once

#include "doctor/model.h"

/* The first in `scope` that defines it. Like the next two, it returns NULL if there is none. */
struct member *binding_look_up(const struct member_list *scope, const struct reference *reference);
/* Reads the GOT where it can, and otherwise looks in the scopes that the member is known to have. */
struct member *binding_find(const struct model *model, struct member *member, const struct reference *reference);
/* Any module that defines it and was loaded at the same time. */
struct member *binding_find_anywhere(const struct model *model, const struct member *member,
                                     const struct reference *reference);
/* As binding_find, but trusts that a module which did load found its symbols in something opened with RTLD_GLOBAL. */
struct member *binding_assume(const struct model *model, struct member *member, const struct reference *reference);

/* A sentence on how the model's bindings are known. */
const char *binding_basis(const struct model *model);
