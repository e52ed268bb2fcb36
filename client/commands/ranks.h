/* Saying which rank differs, once a report has filled in its `ranks`. */
#pragma once

#include "client/output/records.h"

void ranks_print(struct report *report);
/* The member odd_ranks, if any were compared. */
void ranks_add_extra(struct records *records);
