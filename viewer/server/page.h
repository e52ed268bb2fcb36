/* The page: one HTML text with its script and its styles, which bundle.js makes of the files in page/. */
#pragma once

const char *page_html(void);
