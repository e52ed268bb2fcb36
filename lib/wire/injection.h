/* What `memtrack attach` and `detach` ask of the tracer, by calling one function on a borrowed thread. */
#pragma once

#include "wire/patch.h"
#include "wire/protocol.h"
#include "wire/records.h"

#define WIRE_ENTRY_NAME "memtrack_control"

/* The injector reads this 32-bit variable before it stops a thread. The tracer sets it when the program restricts
 * itself so far that a borrowed thread might be killed. */
#define WIRE_SANDBOX_NAME "memtrack_sandbox"
enum wire_sandbox { WIRE_SANDBOX_NONE, WIRE_SANDBOX_RECORDING, WIRE_SANDBOX_NOT_RECORDING };

enum wire_operation {
    /* Builds the patches and the control socket. The injector then writes the jumps, with every thread stopped. */
    WIRE_PREPARE,
    WIRE_START,
    WIRE_STOP, /* ends the recording, and restores the code */
    /* Undoes a preparation that this thread has made and not started. The thread asks for it on its way back to the
     * program, even if the injector has died. Only the first two fields of the injection exist. */
    WIRE_ABANDON,
};

enum wire_outcome {
    WIRE_DONE,
    WIRE_OTHER_VERSION, /* keeps its number in every version */
    WIRE_ALREADY_RECORDING,
    WIRE_NOT_RECORDING,
    WIRE_NO_RESOURCES, /* `error_number` says why */
    WIRE_NO_DAEMON,    /* `error_number` says why */
    WIRE_CODE_NOT_RESTORED,
};

enum { WIRE_SOCKET_PATH_SIZE = 108 };

struct wire_injection {
    uint32_t version; /* keeps its place in every version */
    uint32_t operation;
    int32_t error_number;
    uint32_t transport;
    uint32_t follows_children;
    uint32_t self_check;
    uint32_t python;
    int32_t rank;
    uint64_t sample_bytes;
    uint16_t scans_at_exit;
    uint16_t checks;
    char hooks[WIRE_HOOKS_SIZE];
    int32_t libunwind; /* a descriptor of the library, which the tracer closes */
    /* The process may have no way to the daemon's socket. WIRE_PREPARE makes a socket pair and gives one end here, for
     * the injector to copy to the daemon; each connection is then sent through it. The tracer closes that end. */
    int32_t control_socket;
    uint32_t uses_control_socket;
    char socket_path[WIRE_SOCKET_PATH_SIZE]; /* if set, WIRE_STOP stops only a recording by this daemon */
    uint32_t command_size;
    uint32_t patch_count;
    char command[WIRE_MAX_TEXT];
    struct wire_patch patches[WIRE_MAX_PATCHES];
};
