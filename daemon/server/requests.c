#include "daemon/server/requests.h"

/* A reply waits no longer than this for names, since other programs may keep the symbolizer busy for ever. */
enum { NAMING_TIMEOUT_MS = 2000 };

/* Times are whole milliseconds. A mark gets the next millisecond, and the reply waits until that has begun. So all that
 * happened before the request is before the mark, and nothing that happens after the reply is. */
void requests_add(struct requests *requests, const struct greeting *greeting)
{
    struct pending_request request = {
        .socket = greeting->socket, .ms = timebase_now_ms() + 1, .save_ticket = ++requests->last_ticket};

    if (greeting->hello.origin == WIRE_REQUEST_LEFT_OUT)
        writer_warn(requests->process_table->services.writer, 0, false, "attach had to leave out a descendant, %s",
                    greeting->request.text);
    if (greeting->hello.origin == WIRE_REQUEST_GREETING || greeting->hello.origin == WIRE_REQUEST_LEFT_OUT) {
        acceptor_reply(request.socket, true, request.ms, requests->path);
        return;
    }
    if (greeting->hello.origin >= WIRE_REQUEST_LOOKUP) {
        acceptor_reply(request.socket, false, 0, "it takes no snapshots");
        return;
    }
    if (greeting->hello.origin == WIRE_REQUEST_MARK) {
        struct batch batch = {0};

        batch_put_mark(&batch, &(struct mark_row){greeting->request.text, request.ms, 0});
        writer_submit(requests->process_table->services.writer, &batch, 0);
    }
    if (greeting->hello.origin == WIRE_REQUEST_SCAN)
        process_table_request_scans(requests->process_table, (int32_t)strtol(greeting->request.text, NULL, DECIMAL),
                                    greeting->peer.uid);
    process_table_request_saves(requests->process_table, request.save_ticket);
    *VECTOR_ADD(&requests->pending) = request;
}

/* Returns whether the request has had its reply. */
static bool reply_if_ready(struct requests *requests, struct pending_request *request)
{
    struct writer *writer = requests->process_table->services.writer;
    int64_t age_ms = timebase_now_ms() - request->ms;

    if (!request->commit_ticket && age_ms > 0 &&
        process_table_has_saved(requests->process_table, request->save_ticket) &&
        (!symbolizer_backlog(requests->symbolizer) || age_ms > NAMING_TIMEOUT_MS))
        request->commit_ticket = writer_request_commit_for_reader(writer);
    if (!request->commit_ticket || !writer_has_committed(writer, request->commit_ticket))
        return false;
    if (writer_has_failed(writer))
        acceptor_reply(request->socket, false, 0, "it can no longer write its file; see its log");
    else
        acceptor_reply(request->socket, true, request->ms, requests->path);
    return true;
}

bool requests_review(struct requests *requests)
{
    VECTOR_KEEP_IF(request, &requests->pending, !reply_if_ready(requests, request));
    return requests->pending.count != 0;
}
