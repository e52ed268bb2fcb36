/* Which allocators a file has in it, and which of them memtrack could not hook. */
#pragma once

#include "doctor/object.h"
#include "hooks/rules.h"

/* Fills `object->allocators`. The rules must outlive the object. */
void own_allocators_find(struct object *object, const struct code_image *image, const struct hook_rules *rules);
