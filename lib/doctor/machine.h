/* What the loader's work depends on in each architecture. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct machine {
    uint16_t number;       /* as in the ELF header */
    const char *multiarch; /* Debian's name for its folder of libraries */
    uint32_t call_slot;    /* these are types of relocation */
    uint32_t address_slot;
    uint32_t copy;
    uint32_t static_tls;
    uint32_t tls_descriptor;
    bool defaults_to_executable_stack; /* for a module that has no GNU_STACK header */
};

/* The one that memtrack was built for. Of an unknown one only the number is filled in. */
struct machine machine_native(void);
