#include "daemon/server/requests.h"

#include <poll.h>

/* A reply waits no longer than this for names, since other programs may keep the symbolizer busy for ever. */
enum { NAMING_TIMEOUT_MS = 2000 };

#define NOT_RECORDED "it is not recording that process"

static void add_snapshot_request(struct requests *requests, const struct greeting *greeting)
{
    struct pending_request request = {.socket = greeting->socket,
                                      .pid = (int32_t)strtol(greeting->request.text, NULL, DECIMAL),
                                      .uid = greeting->peer.uid};

    if (greeting->hello.origin == WIRE_REQUEST_LOOKUP) {
        bool is_recorded = process_table_find(requests->process_table, request.pid, request.uid) != NULL;

        acceptor_reply(request.socket, is_recorded, 0, is_recorded ? requests->path : NOT_RECORDED);
        return;
    }
    request.snapshot = memory_allocate(1, sizeof *request.snapshot);
    request.snapshot->stops = greeting->hello.origin == WIRE_REQUEST_STILL_SNAPSHOT;
    *VECTOR_ADD(&requests->pending) = request;
}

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
        add_snapshot_request(requests, greeting);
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

/* An image takes one request at a time. Returns whether the snapshot is done. */
static bool review_snapshot(struct requests *requests, struct pending_request *request)
{
    struct pollfd peer = {.fd = request->socket, .events = POLLRDHUP};

    if (poll(&peer, 1, 0) > 0)
        request->snapshot->is_abandoned = true;
    if (request->is_handed_over)
        return request->snapshot->is_done;
    struct image *image = process_table_find(requests->process_table, request->pid, request->uid);
    if (!image || request->snapshot->is_abandoned) {
        error_set(&request->snapshot->error, NOT_RECORDED "; try again");
        return true;
    }
    request->is_handed_over = image_request_snapshot(image, request->snapshot);
    return false;
}

static void grant(const struct requests *requests, const struct pending_request *request)
{
    struct wire_reply reply = {.ms = request->ms, .granted = true};

    if (request->snapshot) {
        reply.snapshot.process_id = request->snapshot->process_id;
        reply.snapshot.number = request->snapshot->number;
    }
    snprintf(reply.text, sizeof reply.text, "%s", requests->path);
    acceptor_send_reply(request->socket, &reply);
}

/* This and the next return whether the request has had its reply. */
static bool reply_once_committed(struct requests *requests, struct pending_request *request)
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
        grant(requests, request);
    return true;
}

static bool reply_if_ready(struct requests *requests, struct pending_request *request)
{
    if (!request->save_ticket && !review_snapshot(requests, request))
        return false;
    if (request->snapshot && !request->snapshot->number) {
        acceptor_reply(request->socket, false, 0, request->snapshot->error.message);
        free(request->snapshot);
        return true;
    }
    if (!request->save_ticket) {
        request->ms = timebase_now_ms();
        request->save_ticket = ++requests->last_ticket;
        process_table_request_saves(requests->process_table, request->save_ticket);
    }
    if (!reply_once_committed(requests, request))
        return false;
    free(request->snapshot);
    return true;
}

bool requests_review(struct requests *requests)
{
    VECTOR_KEEP_IF(request, &requests->pending, !reply_if_ready(requests, request));
    return requests->pending.count != 0;
}
