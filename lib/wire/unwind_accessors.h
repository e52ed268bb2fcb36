/* What the tracer and the injector have in common when they drive libunwind through its accessor API. */
#pragma once

#include <libunwind.h>

#include "base/compiler.h"

/* libunwind exports this function for users of that API, but declares it in no header. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int, void *);

static inline void unwind_put_nothing(unw_addr_space_t space UNUSED, unw_proc_info_t *info UNUSED, void *context UNUSED)
{
}

static inline int unwind_find_no_list(unw_addr_space_t space UNUSED, unw_word_t *address, void *context UNUSED)
{
    *address = 0;
    return -UNW_ENOINFO;
}

/* Code that registers its unwind data with libunwind at run time is not followed. */
#define UNWIND_ACCESSORS(procedure, memory, registers)                                                   \
    {                                                                                                    \
        .find_proc_info = (procedure), .put_unwind_info = unwind_put_nothing,                            \
        .get_dyn_info_list_addr = unwind_find_no_list, .access_mem = (memory), .access_reg = (registers) \
    }
