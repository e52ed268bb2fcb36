#include "tracer/wiped_page.h"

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
    page->generation = GENERATION_OFF;
    wiped_page = page;
    return true;
}

void wiped_page_wipe(void)
{
    memset(wiped_page, 0, sizeof *wiped_page);
}
