/* What the server sends: the page, and its data. A request names the parts that it wants, and the reply is a JSON
 * object with one member for each. page/types.d.ts describes each part, and the files in parts/ write them. */
#pragma once

#include "viewer/server/session.h"

/* The page: one HTML text with its script and its styles, which bundle.js makes of the files in page/. */
const char *page_html(void);

/* The next three return JSON, which the caller frees. The session must be connected. */

/* Returns one part's object, or NULL after a failure. */
char *reply_make_part(struct session *session, const char *name, const struct request *request, struct error *error);
/* Returns the parts that the comma-separated PARAM_PARTS lists. One that fails has only the member `error`. */
char *reply_make(struct session *session, const struct request *request);
/* Returns an object with only the member `error`. */
char *reply_make_error(const struct error *error);
