/* Prints which ranks or hosts of a parallel job differ, once ranks_compare has filled in report->ranks. */
#pragma once

#include "client/output/records.h"

void odd_ranks_print(struct report *report);
/* Adds the member `odd_ranks` after the rows, if any ranks were compared. */
void odd_ranks_write_json(struct records *records);
