/* A process's rank in a parallel job, which its launcher puts in its environment. This calls nothing in libc, since the
 * tracer needs it before libc has started. */
#pragma once

#include "wire/parse.h"

enum { WIRE_NO_RANK = -1 };

static inline int32_t wire_find_rank(char *const *environment)
{
    /* The innermost launcher first: under `srun torchrun`, SLURM_PROCID only numbers the nodes. */
    static const char *const prefixes[] = {
        "RANK=",                 /* torchrun, DeepSpeed, Accelerate */
        "HOROVOD_RANK=",         /* horovodrun */
        "OMPI_COMM_WORLD_RANK=", /* Open MPI */
        "MV2_COMM_WORLD_RANK=",  /* MVAPICH */
        "PMI_RANK=",             /* MPICH, Intel MPI */
        "PMI_ID=",               /* the same, with -pmi-port */
        "PMIX_RANK=",            /* PRRTE, jsrun, srun --mpi=pmix */
        "PALS_RANKID=",          /* HPE Cray's mpiexec */
        "ALPS_APP_PE=",          /* aprun */
        "JSM_NAMESPACE_RANK=",   /* jsrun */
        "FLUX_TASK_RANK=",       /* Flux */
        "SLURM_PROCID=",         /* srun */
        NULL,
    };

    for (const char *const *prefix = prefixes; *prefix; prefix++) {
        for (char *const *entry = environment; entry && *entry; entry++) {
            const char *value = wire_skip_prefix(*entry, *prefix);
            uint64_t rank = value ? wire_parse_decimal(value, UINT64_MAX) : UINT64_MAX;

            if (rank <= INT32_MAX)
                return (int32_t)rank;
        }
    }
    return WIRE_NO_RANK;
}
