/* A puppet that the tests link with each allocator. At each order, it calls every form of malloc, new and delete. */
#include <malloc.h>

#include "forms_of_new.h"
#include "puppet.h"

namespace
{

void use_new()
{
    use_every_form_of_new();
    operator delete(keep(operator new(5 << 20))); /* @huge-new */
    keep(operator new(17));                       /* @kept-new */
}

void use_malloc()
{
    void *aligned = nullptr;

    free(keep(calloc(2, 51)));                     /* @calloc */
    void *block = keep(malloc(103));               /* @malloc */
    free(keep(realloc(block, 30000)));             /* @realloc */
    CHECK(posix_memalign(&aligned, 64, 106) == 0); /* @posix_memalign */
    free(aligned);
    free(keep(aligned_alloc(64, 448))); /* @aligned_alloc */
    free(keep(memalign(64, 107)));      /* @memalign */
    free(keep(valloc(108)));            /* @valloc */
    free(keep(strdup("123456789")));    /* @strdup */
    free(keep(malloc(6 << 20)));        /* @huge */
    keep(malloc(18));                   /* @kept */
}

void *use_all(void *unused)
{
    REPEAT(LEAKS)
    {
        use_new();
        use_malloc();
    }
    return unused;
}

} // namespace

int main()
{
    struct order order;

    while (take_order(&order)) {
        use_all(nullptr);
        join_thread(start_thread(use_all, nullptr, 0));
    }
    /* Only glibc's allocator could have filled its own arena. */
    auto glibc_usage = reinterpret_cast<struct mallinfo2 (*)()>(dlsym(open_plugin("libc.so.6"), "mallinfo2"));
    CHECK(!glibc_usage || glibc_usage().uordblks == 0);
    return PUPPET_STATUS;
}
