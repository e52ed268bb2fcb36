/* Finds the module that a reference is bound to, or NULL. The tracer only passes calls on, so it is skipped. */
#pragma once

#include "doctor/model.h"

/* Returns the first module in `scope` that defines the symbol. */
struct module *binding_look_up(const module_set *scope, const struct reference *reference);
/* Reads the GOT where it can, and otherwise looks in the scopes that the module is known to have. */
struct module *binding_find(const struct model *model, struct module *module, const struct reference *reference);
/* Returns any module that defines the symbol and was loaded at the same time as `module`. */
struct module *binding_find_anywhere(const struct model *model, const struct module *module,
                                     const struct reference *reference);
/* As binding_find, but trusts that a module which did load found its symbols in something opened with RTLD_GLOBAL. */
struct module *binding_assume(const struct model *model, struct module *module, const struct reference *reference);

/* Returns a sentence that says how the model's bindings are known. */
const char *binding_basis(const struct model *model);
