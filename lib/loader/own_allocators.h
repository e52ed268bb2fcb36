/* Which allocators a file has in it, and which of them memtrack could not hook. */
#pragma once

#include "hooks/rules.h"
#include "loader/knowledge.h"
#include "loader/object.h"

/* Fills `object->allocators`. The rules and the knowledge must outlive the object. */
void own_allocators_find(struct object *object, const struct code_image *image, const struct hook_rules *rules,
                         const struct knowledge *knowledge);
