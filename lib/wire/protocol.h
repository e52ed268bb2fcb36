/* What travels on the daemon's socket, and the environment that tells the tracer where it is.
 *
 * A process connects and sends a hello. With the shared transport, the region's sealed memfd comes with it and the
 * process closes the socket. With the stream transport, stream frames follow, and the daemon sends back a
 * wire_sync_reply for each WIRE_SYNC_REQUEST, and one for each heartbeat. A closed socket is not a death.
 *
 * memtrack's own commands use the same socket, to send a wire_request. Each gets one wire_reply. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "wire/region.h"

#define WIRE_ENV_SOCKET "MEMTRACK_SOCKET"
#define WIRE_ENV_TRANSPORT "MEMTRACK_TRANSPORT"   /* "stream" */
#define WIRE_ENV_CLOCK "MEMTRACK_CLOCK"           /* "counter" */
#define WIRE_ENV_ONLY_PID "MEMTRACK_ONLY_PID"     /* other processes are not traced */
#define WIRE_ENV_SELF_CHECK "MEMTRACK_SELF_CHECK" /* "1" */
#define WIRE_ENV_PYTHON "MEMTRACK_PYTHON"         /* "off", "frames" or "objects" */
#define WIRE_ENV_CHECK "MEMTRACK_CHECK"           /* "1" */
#define WIRE_ENV_SCAN "MEMTRACK_SCAN"             /* "off" */
#define WIRE_ENV_SAMPLE "MEMTRACK_SAMPLE"         /* bytes, in decimal */
#define WIRE_ENV_HOOKS "MEMTRACK_HOOKS"
#define WIRE_ENV_LIBUNWIND "MEMTRACK_LIBUNWIND"
#define WIRE_TRACER_NAME "libmemtrack.so"

enum { WIRE_MAGIC = 0x4b52544d, WIRE_VERSION = 2 };

/* The daemon sends its heartbeat however busy it is. After WIRE_SILENCE_MS without one, it is stopped or frozen. */
enum { WIRE_HEARTBEAT_MS = 200, WIRE_SILENCE_MS = 5000 };

/* A process that finds the daemon silent touches the socket's file, so that other processes need not wait to find that
 * out. A touch makes these two times equal. Whenever the daemon runs, it sets the time of modification back. */
static inline bool wire_is_marked_silent(const struct stat *socket_file)
{
    return S_ISSOCK(socket_file->st_mode) && socket_file->st_mtim.tv_sec == socket_file->st_ctim.tv_sec;
}

enum wire_origin {
    WIRE_ORIGIN_EXEC,
    WIRE_ORIGIN_FORK,
    WIRE_ORIGIN_ATTACH,
    WIRE_ORIGIN_RESUME,          /* the program closed the socket of a stream, which goes on here */
    WIRE_REQUEST_CONTROL_SOCKET, /* the descriptor that comes with it will bring connections; see injection.h */
    WIRE_REQUEST_GREETING,       /* reply at once */
    WIRE_REQUEST_LEFT_OUT,       /* reply at once, and warn that an attach failed on the descendant in the text */
    WIRE_REQUEST_SETTLE,         /* reply once the file has all that has happened so far */
    WIRE_REQUEST_MARK,           /* settle, and name this moment by the request's text */
    WIRE_REQUEST_SCAN,           /* scan the process that the text names, or all if it is empty, and then settle */
    WIRE_REQUEST_LOOKUP,   /* reply at once, and refuse unless the process that the text names is being recorded */
    WIRE_REQUEST_SNAPSHOT, /* take a snapshot of that process, and then settle */
    WIRE_REQUEST_STILL_SNAPSHOT, /* the same, and the process stands still for the whole read */
    WIRE_ORIGINS,
};

enum wire_transport { WIRE_TRANSPORT_SHARED, WIRE_TRANSPORT_STREAM };

/* What is recorded of Python: frames and a sample of objects, nothing, only frames, or frames and every object. */
enum wire_python { WIRE_PYTHON_SAMPLE, WIRE_PYTHON_OFF, WIRE_PYTHON_FRAMES, WIRE_PYTHON_OBJECTS };

enum { WIRE_HOOKS_SIZE = 4096 };

/* The first two fields keep their place in every version. */
struct wire_hello {
    uint32_t magic;
    uint32_t version;
    uint32_t origin;
    uint16_t transport;
    uint16_t clock;
    int32_t rank;   /* see rank.h */
    int32_t pid;    /* as the process sees it; the daemon takes its own view from the kernel */
    uint64_t token; /* the same in each hello of one recording of one image */
    int32_t parent_pid;
    uint32_t attached; /* the tracer was injected into this process or an ancestor, so an exec leaves it behind */
};

enum { WIRE_MAX_MARK = 200, WIRE_REPLY_TEXT = 4096 };

struct wire_request {
    struct wire_hello hello;
    char text[WIRE_MAX_MARK + sizeof(uint64_t)];
};

struct wire_reply {
    union {
        int64_t ms; /* of the mark */
        struct {
            uint32_t process_id;
            uint32_t number;
        } snapshot;
    };
    uint32_t granted;
    uint32_t reserved;
    char text[WIRE_REPLY_TEXT]; /* the recording's path, or why the request was refused */
};

/* `patch_count` of struct wire_patch follow. A heartbeat has the request 0. */
struct wire_sync_reply {
    uint32_t request;
    uint32_t patch_count;
};

enum { WIRE_STREAM_FRAME_END = UINT32_MAX };

/* `words` words of one ring follow. A frame for WIRE_STREAM_FRAME_END ends a flush, and a wire_flush follows it. */
struct wire_stream_frame {
    uint32_t ring;
    uint32_t words;
};

struct wire_flush {
    uint64_t complete_until; /* every record that was stamped up to here has been sent */
    uint64_t stacks_checked;
    uint64_t stacks_different;
};

_Static_assert(sizeof(struct wire_hello) == 40, "the hello has one layout on both sides");
_Static_assert(sizeof(struct wire_stream_frame) == 8 && sizeof(struct wire_flush) == 24, "a stream is whole words");
