/* A peer that introduces threads in the common ring until the daemon hangs up, as a tracer would whose other rings are
 * all taken. It speaks the protocol itself, since a real program would need minutes for as many. */
#include <sys/socket.h>
#include <sys/un.h>

#include "../scenario.h"
#include "wire/protocol.h"
#include "wire/records.h"

struct thread_record {
    union wire_header header;
    uint64_t stamp;
    struct wire_thread thread;
};

enum { RECORD_WORDS = sizeof(struct thread_record) / sizeof(uint64_t), RECORDS_PER_FLUSH = 1000 };

struct flush {
    struct wire_stream_frame frame;
    struct thread_record records[RECORDS_PER_FLUSH];
    struct wire_stream_frame last;
    struct wire_flush end;
};

int main(int count, char **arguments)
{
    static struct flush flush = {.frame = {WIRE_COMMON_RING, RECORDS_PER_FLUSH * RECORD_WORDS},
                                 .last.ring = WIRE_STREAM_FRAME_END};
    struct wire_hello hello = {
        .magic = WIRE_MAGIC, .version = WIRE_VERSION, .transport = WIRE_TRANSPORT_STREAM, .pid = getpid(), .token = 1};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int connection = socket(AF_UNIX, SOCK_STREAM, 0);
    int32_t tid = 0;

    CHECK(count == 2);
    snprintf(address.sun_path, sizeof address.sun_path, "%s", arguments[1]);
    CHECK(connect(connection, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(send(connection, &hello, sizeof hello, 0) == sizeof hello);
    do {
        for (struct thread_record *record = flush.records; record < flush.records + RECORDS_PER_FLUSH; record++) {
            record->header = (union wire_header){.type = WIRE_THREAD, .words = RECORD_WORDS};
            record->stamp = ++flush.end.complete_until;
            record->thread.tid = ++tid;
        }
    } while (send(connection, &flush, sizeof flush, MSG_NOSIGNAL) == sizeof flush);
    return 0;
}
