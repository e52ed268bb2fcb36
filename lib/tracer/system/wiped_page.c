#include "tracer/system/wiped_page.h"

#include <string.h>
#include <sys/auxv.h>

static struct wiped_page before_start = {.generation = GENERATION_UNSTARTED};

struct wiped_page *wiped_page = &before_start;

bool wiped_page_create(void)
{
    if (wiped_page != &before_start)
        return true;
    size_t size = getauxval(AT_PAGESZ);
    struct wiped_page *page = system_map(size);

    if (!page)
        return false;
    system_call(SYS_madvise, page, size, MADV_WIPEONFORK);
    /* Before an attach, the program may have called mlockall unseen. A locked page cannot be discarded. */
    bool is_locked = system_call(SYS_madvise, page, size, MADV_DONTNEED) != 0 && errno == EINVAL;
    page->may_lock_new_memory = is_locked;
    page->generation = GENERATION_OFF;
    wiped_page = page;
    return true;
}

void wiped_page_wipe(void)
{
    memset(wiped_page, 0, sizeof *wiped_page);
}
