/* Starting and stopping the tracer in a process that is already running, through ptrace. */
#pragma once

#include "hooks/rules.h"
#include "wire/protocol.h"

struct injector_settings {
    const char *tracer_path;
    const char *socket_path; /* a detach ends only a recording to this socket, or any if the path is empty */
    const struct hook_rules *rules;
    const char *hooks; /* the user's --hook specs that `rules` includes, or NULL */
    uint64_t sample_bytes;
    enum wire_python python;
    enum wire_transport transport;
    bool follows_children;
    bool self_check;
    bool scans_at_exit;
    bool checks;
    bool trusts_seccomp; /* go on even if the process has a filter that cannot be checked */
};

enum injector_result {
    INJECTOR_DONE,
    INJECTOR_NEEDLESS, /* the process was already attached, or already detached; `error` says which */
    INJECTOR_FAILED,
};

/* Both fork, so the caller must have only one thread. Whatever the result, the target goes on running unharmed. */
enum injector_result injector_attach(int32_t pid, const struct injector_settings *settings, struct error *error);
enum injector_result injector_detach(int32_t pid, const struct injector_settings *settings, struct error *error);
