#include "doctor/machine.h"

#include <link.h>

#include "base/memory.h"

static const struct machine machines[] = {
    {EM_X86_64, "x86_64-linux-gnu", R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_COPY, R_X86_64_TPOFF64,
     R_X86_64_TLSDESC, true},
    {EM_AARCH64, "aarch64-linux-gnu", R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_COPY, R_AARCH64_TLS_TPREL,
     R_AARCH64_TLSDESC, false},
};

struct machine machine_native(void)
{
    extern const ElfW(Ehdr) __ehdr_start;

    for (size_t index = 0; index < ARRAY_LENGTH(machines); index++)
        if (machines[index].number == __ehdr_start.e_machine)
            return machines[index];
    return (struct machine){.number = __ehdr_start.e_machine};
}
