/* What the loader's work depends on in each architecture. */
#pragma once

#include <link.h>

#include "base/compiler.h"

struct machine {
    uint16_t number;       /* as in the ELF header */
    const char *multiarch; /* Debian's name for its folder of libraries */
    uint32_t call_slot;    /* this and the next four are types of relocation */
    uint32_t address_slot;
    uint32_t copy;
    uint32_t static_tls;
    uint32_t tls_descriptor;
    bool defaults_to_executable_stack; /* for a module that has no GNU_STACK header */
};

/* Returns the architecture that memtrack was built for. For an unknown one, only the number is filled in. */
static inline struct machine machine_native(void)
{
    static const struct machine machines[] = {
        {EM_X86_64, "x86_64-linux-gnu", R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_COPY, R_X86_64_TPOFF64,
         R_X86_64_TLSDESC, true},
        {EM_AARCH64, "aarch64-linux-gnu", R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_COPY, R_AARCH64_TLS_TPREL,
         R_AARCH64_TLSDESC, false},
    };
    extern const ElfW(Ehdr) __ehdr_start;

    for (size_t index = 0; index < ARRAY_LENGTH(machines); index++)
        if (machines[index].number == __ehdr_start.e_machine)
            return machines[index];
    return (struct machine){.number = __ehdr_start.e_machine};
}
