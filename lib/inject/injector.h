/* Starting and stopping the tracer in a process that is already running, through ptrace. */
#pragma once

#include "hooks/rules.h"
#include "wire/protocol.h"

struct injector_settings {
    const char *tracer_path;
    const char *socket_path; /* a detach ends only a recording that goes there, or any if it is empty */
    const struct hook_rules *rules;
    const char *hooks; /* the specs among the rules, or NULL */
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
    INJECTOR_NEEDLESS, /* it was being recorded already, or was not; `error` says so too */
    INJECTOR_FAILED,
};

/* Fails for a reason that shows without touching the process. */
bool injector_check(int32_t pid, struct error *error);
/* Both fork, so call them while there is one thread. Whatever the result, the process goes on as it was. */
enum injector_result injector_attach(int32_t pid, const struct injector_settings *settings, struct error *error);
enum injector_result injector_detach(int32_t pid, const struct injector_settings *settings, struct error *error);
