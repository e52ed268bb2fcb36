#include "process/snapshot_request.h"

#include <sys/un.h>

#include "base/text.h"
#include "process/maps.h"
#include "process/proc.h"
#include "process/request.h"

/* With the shared transport, the tracer's region says where it keeps the socket's address. */
static char *find_socket_in_region(int32_t pid)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};

    process_maps_read(&maps, pid);
    VECTOR_EACH (mapping, &maps.mappings) {
        struct sockaddr_un address;
        uint64_t place = 0;

        if (mapping->offset || !text_starts_with(mapping->path, "/memfd:" WIRE_REGION_NAME))
            continue;
        if (proc_read_memory(pid, mapping->start + offsetof(struct wire_region, socket_address), &place,
                             sizeof place) &&
            proc_read_memory(pid, place, &address, sizeof address))
            return text_format("%.*s", (int)sizeof address.sun_path, address.sun_path);
    }
    return NULL;
}

static char *find_socket_in_environment(int32_t pid)
{
    static const char prefix[] = WIRE_ENV_SOCKET "=";
    size_t size = 0;
    AUTO_FREE char *entries = proc_read(pid, "environ", &size);

    for (size_t offset = 0; offset < size; offset += strlen(entries + offset) + 1)
        if (text_starts_with(entries + offset, prefix))
            return text_copy(entries + offset + strlen(prefix));
    return NULL;
}

static bool ask(const char *socket_path, enum wire_origin request, int32_t pid, struct wire_reply *reply,
                struct error *error)
{
    AUTO_FREE char *text = text_format("%d", pid);

    return request_make(socket_path, request, text, reply, error);
}

char *snapshot_request_find_daemon(int32_t pid)
{
    char *socket_path = find_socket_in_region(pid);
    struct wire_reply reply;
    struct error ignored;

    if (!socket_path)
        socket_path = find_socket_in_environment(pid);
    if (socket_path && ask(socket_path, WIRE_REQUEST_LOOKUP, pid, &reply, &ignored))
        return socket_path;
    free(socket_path);
    return NULL;
}

bool snapshot_request_make(const char *socket_path, int32_t pid, bool stops, struct recorded_snapshot *snapshot,
                           struct error *error)
{
    struct wire_reply reply;

    if (!ask(socket_path, stops ? WIRE_REQUEST_STILL_SNAPSHOT : WIRE_REQUEST_SNAPSHOT, pid, &reply, error))
        return false;
    memcpy(snapshot->path, reply.text, sizeof snapshot->path);
    snapshot->process_id = reply.snapshot.process_id;
    snapshot->number = reply.snapshot.number;
    return true;
}
