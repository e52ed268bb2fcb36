/* A process's rank in a parallel job, which its launcher puts in its environment. This calls nothing in libc, since the
 * tracer needs it before libc has started. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { WIRE_NO_RANK = -1 };

/* Of an entry such as "RANK=3", given the prefix "RANK=". */
static inline int32_t wire_parse_rank(const char *entry, const char *prefix)
{
    int64_t rank = 0;

    while (*prefix)
        if (*entry++ != *prefix++)
            return WIRE_NO_RANK;
    do {
        if (*entry < '0' || *entry > '9' || (rank = rank * 10 + (*entry - '0')) > INT32_MAX)
            return WIRE_NO_RANK;
    } while (*++entry);
    return (int32_t)rank;
}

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
    int32_t rank = WIRE_NO_RANK;

    for (const char *const *prefix = prefixes; *prefix; prefix++)
        for (char *const *entry = environment; entry && *entry && rank == WIRE_NO_RANK; entry++)
            rank = wire_parse_rank(*entry, *prefix);
    return rank;
}
