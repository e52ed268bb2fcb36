/* Uses the pools of the real OpenBLAS and OpenMP runtime. */
#include <omp.h>

#include "../scenario.h"

void *blas_memory_alloc(int position);
void blas_memory_free(void *buffer);

void plugin_run(void)
{
    REPEAT(LEAKS) blas_memory_free(keep(blas_memory_alloc(0)));                                 /* @blas */
    REPEAT(LEAKS) omp_free(keep(omp_alloc(500, omp_default_mem_alloc)), omp_default_mem_alloc); /* @openmp-churn */
    REPEAT(LEAKS) keep(omp_alloc(1000, omp_default_mem_alloc));                                 /* @openmp-leak */
}
