#include "daemon/requests.h"

/* Other programs may keep the namer busy for ever. */
enum { NAMING_PATIENCE_MS = 2000 };

/* Times are whole milliseconds. A mark takes the next one and is answered after that has begun, so all that happened
 * before the request is before the mark, and all that happens after the answer is not. */
void requests_add(struct requests *requests, const struct greeting *greeting)
{
    struct pending_request request = {
        .socket = greeting->socket, .ms = timebase_now_ms() + 1, .save_ticket = ++requests->last_ticket};

    if (greeting->hello.origin == WIRE_REQUEST_LEFT_OUT)
        scribe_warn(requests->roster->services.scribe, 0, false, "attach had to leave out a descendant, %s",
                    greeting->request.text);
    if (greeting->hello.origin == WIRE_REQUEST_GREETING || greeting->hello.origin == WIRE_REQUEST_LEFT_OUT) {
        door_reply(request.socket, true, request.ms, requests->path);
        return;
    }
    if (greeting->hello.origin == WIRE_REQUEST_MARK) {
        struct batch batch = {0};

        batch_put_mark(&batch, &(struct mark_row){greeting->request.text, request.ms, 0});
        scribe_submit(requests->roster->services.scribe, &batch, 0);
    }
    if (greeting->hello.origin == WIRE_REQUEST_SCAN)
        roster_request_scans(requests->roster, (int32_t)strtol(greeting->request.text, NULL, 10), greeting->peer.uid);
    roster_request_saves(requests->roster, request.save_ticket);
    *VECTOR_ADD(&requests->pending) = request;
}

static bool is_ready(struct requests *requests, struct pending_request *request)
{
    struct scribe *scribe = requests->roster->services.scribe;
    int64_t age_ms = timebase_now_ms() - request->ms;

    if (!request->commit_ticket && age_ms > 0 && roster_has_saved(requests->roster, request->save_ticket) &&
        (!namer_backlog(requests->namer) || age_ms > NAMING_PATIENCE_MS))
        request->commit_ticket = scribe_request_settling(scribe);
    return request->commit_ticket && scribe_has_committed(scribe, request->commit_ticket);
}

bool requests_review(struct requests *requests)
{
    size_t kept = 0;

    VECTOR_EACH (request, &requests->pending) {
        if (!is_ready(requests, request))
            requests->pending.items[kept++] = *request;
        else if (scribe_has_failed(requests->roster->services.scribe))
            door_reply(request->socket, false, 0, "it can no longer write its file; see its log");
        else
            door_reply(request->socket, true, request->ms, requests->path);
    }
    return (requests->pending.count = kept);
}
