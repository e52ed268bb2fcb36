#include "tracer/lifecycle/session_control.h"

#include <string.h>

#include "tracer/lifecycle/thread_pool.h"
#include "tracer/modules/module_list.h"
#include "tracer/patch/patches.h"
#include "tracer/python.h"
#include "tracer/record/heaps.h"
#include "tracer/record/record.h"
#include "tracer/record/sampler.h"
#include "tracer/system/loader_lock.h"
#include "tracer/system/lock.h"
#include "tracer/transport/connection.h"
#include "tracer/transport/region_map.h"
#include "tracer/transport/transport.h"

/* All of these are guarded by the lock. */
static uint32_t next_generation = GENERATION_FIRST;
static enum { STAGE_OFF, STAGE_RUNNING, STAGE_STOPPING } stage; /* a forked child reads its parent's */
static char command[WIRE_MAX_TEXT]; /* a copy, because programs write over their arguments */
static size_t command_size;

void session_keep_command(const char *arguments, size_t size)
{
    command_size = MIN(size, sizeof command);
    memcpy(command, arguments, command_size);
}

bool session_begin(enum wire_origin origin, int socket)
{
    int32_t parent_pid = origin == WIRE_ORIGIN_FORK ? session.pid : (int32_t)system_call(SYS_getppid);

    atomic_store(&wiped_page->generation, GENERATION_OFF);
    session.pid = system_pid();
    session.was_forked = origin == WIRE_ORIGIN_FORK;
    session.token = wire_monotonic_ns();
    /* A thread may still be finishing a record of the last session, which must not land in this one. */
    if (origin == WIRE_ORIGIN_ATTACH && threads_are_busy())
        region_map_retire();
    stage = transport_open(socket, origin, parent_pid, session_stop) ? STAGE_RUNNING : STAGE_OFF;
    if (stage == STAGE_OFF)
        return false;
    thread_pool_reset();
    sampler_reset();
    atomic_store(&wiped_page->generation, next_generation++);
    record_note(WIRE_COMMAND, NULL, 0, command, command_size);
    if (session.sample_bytes)
        record_number(WIRE_SAMPLING, session.sample_bytes);
    if (session.checks)
        record_number(WIRE_CHECKS, 0);
    if (*session.hooks)
        record_note(WIRE_HOOKS, NULL, 0, session.hooks, strnlen(session.hooks, sizeof session.hooks));
    record_number(WIRE_OWN_MEMORY, (uintptr_t)system_own_memory);
    heaps_announce_again();
    if (session.pauses)
        record_number(WIRE_PAUSE, 0);
    if (loader_lock_is_lost && !session.self_check)
        record_problem(WIRE_PROBLEM_LOADER_LOCK_LOST, 0, 0, "");
    if (session.unwinder_error)
        record_problem(WIRE_PROBLEM_NO_UNWINDER, session.unwinder_error, 0, "");
    return true;
}

bool session_was_running(void)
{
    return stage == STAGE_RUNNING;
}

void session_begin_in_child(int socket)
{
    bool must_stop = stage == STAGE_STOPPING || (stage == STAGE_RUNNING && session.attached);

    loader_lock_check_in_child();
    if (stage == STAGE_RUNNING && session_begin(WIRE_ORIGIN_FORK, socket))
        module_list_announce_again();
    else if (must_stop)
        session_stop();
}

bool session_stop(void)
{
    KEEP_ERRNO;

    HOLD_LOCK;
    atomic_store(&wiped_page->generation, GENERATION_OFF);
    stage = STAGE_STOPPING;
    lock_order_stores();
    bool restored = patches_remove();
    python_forget((struct range){0, UINTPTR_MAX}, true);
    module_list_disconnect_api();
    transport_close();
    connection_cut_control_socket();
    lock_order_stores();
    stage = STAGE_OFF;
    return restored;
}
