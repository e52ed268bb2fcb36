/* Every form of new, each freed by a different form of delete. Its sizes are in harness.py. */
#pragma once

#include <new>

#include "scenario.h"

static inline void use_every_form_of_new()
{
    const std::align_val_t wide{64};

    operator delete(keep(operator new(11)));                                              /* @plain */
    operator delete[](keep(operator new[](12)));                                          /* @array */
    operator delete(keep(operator new(13)), 13);                                          /* @sized */
    operator delete[](keep(operator new[](14)), 14);                                      /* @sized-array */
    operator delete(keep(operator new(15, std::nothrow)), std::nothrow);                  /* @nothrow */
    operator delete[](keep(operator new[](16, std::nothrow)), std::nothrow);              /* @nothrow-array */
    operator delete(keep(operator new(64, wide)), wide);                                  /* @aligned */
    operator delete[](keep(operator new[](128, wide)), wide);                             /* @aligned-array */
    operator delete(keep(operator new(192, wide)), 192, wide);                            /* @sized-aligned */
    operator delete[](keep(operator new[](256, wide)), 256, wide);                        /* @sized-aligned-array */
    operator delete(keep(operator new(320, wide, std::nothrow)), wide, std::nothrow);     /* @both */
    operator delete[](keep(operator new[](384, wide, std::nothrow)), wide, std::nothrow); /* @both-array */
}
