#include "scan/page_states.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tests/unit/base/unit.h"

enum { STRETCHES = 64, TOUCHED = 3 };

static bool is_old_kernel;

int ioctl(int descriptor, unsigned long request, void *argument);

int ioctl(int descriptor, unsigned long request, void *argument)
{
    errno = ENOTTY;
    return is_old_kernel ? -1 : (int)syscall(SYS_ioctl, descriptor, request, argument);
}

static void check_sparse_mapping(uint64_t last_page)
{
    const uint64_t touched[TOUCHED] = {PAGES_PER_STRETCH - 1, (uint64_t)3 * PAGES_PER_STRETCH, last_page};
    struct page_reader reader = {
        .pagemap = open("/proc/self/pagemap", O_RDONLY), .tid = getpid(), .page_size = (uint64_t)getpagesize()};
    uint64_t pages = (uint64_t)STRETCHES * PAGES_PER_STRETCH;
    size_t size = pages * reader.page_size;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t stretches = 0;

    assert_ptr_not_equal(start, MAP_FAILED);
    madvise(start, size, MADV_NOHUGEPAGE);
    for (size_t index = 0; index < TOUCHED; index++)
        start[touched[index] * reader.page_size] = 1;
    struct page_states states = page_reader_read(&reader, (uintptr_t)start, (uintptr_t)start, (uintptr_t)start + size);
    for (size_t index = 0; index < TOUCHED; index++)
        assert_int_not_equal(page_states_get(&states, touched[index]), 0);
    assert_int_equal(page_states_count(&states, 0, pages, PAGE_RESIDENT, PAGE_RESIDENT), TOUCHED);
    assert_int_equal(page_states_count(&states, touched[0] + 1, last_page, PAGE_RESIDENT, PAGE_RESIDENT), 1);
    for (size_t index = 0; index < states.count; index++)
        stretches += states.stretches[index] != NULL;
    assert_int_equal(stretches, TOUCHED);
    page_states_deinit(&states);
    page_reader_deinit(&reader);
    munmap(start, size);
}

TEST(only_the_stretches_in_use_are_kept_on_any_kernel)
{
    for (int kernel = 0; kernel < 2; kernel++) {
        is_old_kernel = kernel;
        check_sparse_mapping((uint64_t)4 * PAGES_PER_STRETCH + 1);
        check_sparse_mapping((uint64_t)STRETCHES * PAGES_PER_STRETCH - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_stretches_in_use_are_kept_on_any_kernel)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
