#include "viewer/server/page.h"

#include "base/lines.h"

EMBED_TEXT(bundled_page, "viewer/bundle.html");

const char *page_html(void)
{
    return bundled_page;
}
