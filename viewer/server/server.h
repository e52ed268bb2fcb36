/* The web server. It listens on 127.0.0.1 and only reads. Other users of the machine can reach that address, and so
 * can any site that the browser has open, so a request needs the token, and a Host that names this machine. */
#pragma once

#include "viewer/server/session.h"

enum { TOKEN_BYTES = 16 };

/* Start with the first two fields, and zeros. */
struct server {
    struct session *session; /* the server's own thread uses it until server_stop */
    uint16_t port;           /* 0 for any, until it has started */
    char token[2 * TOKEN_BYTES + 1];
    struct MHD_Daemon *daemon;
};

bool server_start(struct server *server, struct error *error);
void server_stop(struct server *server);

/* The page: one HTML text with its script and its styles, which bundle.js makes of the files in page/. */
const char *server_page_html(void);
