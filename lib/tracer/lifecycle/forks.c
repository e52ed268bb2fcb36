#include "tracer/lifecycle/forks.h"

#include "tracer/lifecycle/session_control.h"
#include "tracer/record/record.h"
#include "tracer/system/fork_gate.h"
#include "tracer/system/installed_filters.h"
#include "tracer/system/libc.h"
#include "tracer/system/lock.h"
#include "tracer/transport/connection.h"
#include "tracer/transport/kept_socket.h"

enum { MOST_FORKS_AT_ONCE = 64 };

/* A child's socket is made before the fork, so that the daemon expects the child even if the parent ends at once. The
 * child also inherits those that other threads have made for their own children, and closes them. Under the lock. */
static struct pending_child {
    struct kept_socket socket;
    bool is_used;
} pending_children[MOST_FORKS_AT_ONCE];

static THREAD_LOCAL struct pending_child *own_child;
/* Above 1 if a signal handler forks in the middle of a fork. The handler's child makes its own connection. */
static THREAD_LOCAL uint8_t forks_under_way;

static struct pending_child *expect_child(void)
{
    for (struct pending_child *child = pending_children; child < pending_children + MOST_FORKS_AT_ONCE; child++) {
        if (child->is_used)
            continue;
        bool can_greet = filters_allow(SYS_sendmsg);
        int socket = can_greet ? connection_open() : -1;
        if (socket < 0)
            record_problem(WIRE_PROBLEM_CHILD_LOST, can_greet ? errno : EPERM, 0, "");
        kept_socket_remember(&child->socket, socket);
        lock_order_stores();
        child->is_used = true;
        return child;
    }
    return NULL;
}

static void before_fork(void)
{
    KEEP_ERRNO;
    bool is_running = forks_ensure_session();

    forks_under_way++;
    if (!is_running)
        return;
    lock_take();
    record_number(WIRE_FORK, 0);
    if (forks_under_way == 1 && session.follows_children && session_is_running())
        own_child = expect_child();
    lock_release();
    fork_gate_close();
}

static void after_fork_in_parent(void)
{
    KEEP_ERRNO;

    fork_gate_open();
    if (forks_under_way == 1 && own_child) {
        HOLD_LOCK;
        kept_socket_close(&own_child->socket);
        own_child->is_used = false;
        own_child = NULL;
    }
    if (forks_under_way)
        forks_under_way--;
}

/* Another library's fork handler may have run first and allocated, which has already begun the child's session. */
static void after_fork_in_child(void)
{
    KEEP_ERRNO;

    if (!forks_under_way)
        return;
    /* Linux before 4.14 and emulators do not wipe the page. */
    memset(wiped_page, 0, sizeof *wiped_page);
    forks_ensure_session();
}

void forks_watch(void)
{
    libc.register_atfork(before_fork, after_fork_in_parent, after_fork_in_child, NULL);
}

/* Closes the sockets that are meant for other children, and returns this child's, or -1 if it is not to be recorded. */
static int take_socket(void)
{
    bool is_wanted = session_was_running() && session.follows_children;
    const struct pending_child *own = is_wanted && forks_under_way == 1 ? own_child : NULL;

    for (struct pending_child *child = pending_children; child < pending_children + MOST_FORKS_AT_ONCE; child++) {
        if (!child->is_used)
            continue;
        if (child != own)
            kept_socket_close(&child->socket);
        child->is_used = false;
    }
    if (own && own->socket.descriptor < 0)
        return -1;
    if (own && kept_socket_is_ours(&own->socket))
        return own->socket.descriptor;
    return is_wanted ? connection_open() : -1;
}

static void begin_in_child(void)
{
    uint32_t expected = GENERATION_FORKED;

    if (!atomic_compare_exchange_strong(&wiped_page->generation, &expected, GENERATION_OFF))
        return;
    fork_gate_forget();
    HOLD_LOCK;
    int socket = take_socket();
    own_child = NULL;
    forks_under_way = 0;
    session_begin_in_child(socket);
}

bool forks_ensure_session(void)
{
    KEEP_ERRNO;

    if (session_generation() == GENERATION_FORKED)
        begin_in_child();
    return session_is_running();
}
