#include "daemon/roster.h"

/* One image of a process. */
struct member {
    uv_poll_t poll; /* open only if there is a pidfd */
    struct roster *roster;
    int32_t pid;
    int pidfd;
    bool pidfd_fired;
    bool ended;
    struct exit_status status;
    struct image *image;
    struct source *source; /* it belongs to the image */
};

static void on_pidfd(uv_poll_t *poll, int status, int events)
{
    struct member *member = poll->data;

    (void)status;
    (void)events;
    member->pidfd_fired = true;
    uv_poll_stop(poll);
    uv_async_send(member->roster->wake_up);
}

static bool resume_stream(struct roster *roster, const struct greeting *greeting, struct error *error)
{
    cleanup_close(&greeting->memory);
    VECTOR_EACH (member, &roster->members)
        if ((*member)->pid == greeting->peer.pid && image_resume((*member)->image, &greeting->hello, greeting->socket))
            return true;
    close(greeting->socket);
    return error_set(error, "it resumed a stream that is no longer being read");
}

static struct source *create_source(const struct greeting *greeting, struct error *error)
{
    if (greeting->hello.transport == WIRE_TRANSPORT_STREAM) {
        cleanup_close(&greeting->memory);
        return stream_source_create(greeting->socket, error);
    }
    close(greeting->socket);
    return shared_source_create(greeting->memory, greeting->hello.clock, error);
}

bool roster_admit(struct roster *roster, const struct greeting *greeting, struct error *error)
{
    /* What a new hello says of an earlier image with the same pid. */
    static const enum image_ending endings[] = {
        [WIRE_ORIGIN_EXEC] = IMAGE_REPLACED, [WIRE_ORIGIN_FORK] = IMAGE_EXITED, [WIRE_ORIGIN_ATTACH] = IMAGE_DETACHED};
    CLEANUP(credentials_deinit) struct credentials user = {0};

    if (greeting->hello.origin == WIRE_ORIGIN_RESUME)
        return resume_stream(roster, greeting, error);
    credentials_init(&user, &greeting->peer, greeting->socket);
    struct source *source = create_source(greeting, error);
    if (!source)
        return false;
    int32_t pid = greeting->peer.pid;
    VECTOR_EACH (earlier, &roster->members)
        if ((*earlier)->pid == pid)
            image_end((*earlier)->image, endings[greeting->hello.origin], EXIT_STATUS_UNKNOWN);
    if (greeting->hello.origin == WIRE_ORIGIN_EXEC)
        launches_note_hello(roster->services.launches, greeting->hello.pid);

    struct member *member = memory_allocate(1, sizeof *member);
    *member = (struct member){.poll.data = member, .roster = roster, .pid = pid, .pidfd = process_open(pid)};
    if (member->pidfd >= 0) {
        uv_poll_init(roster->wake_up->loop, &member->poll, member->pidfd);
        uv_poll_start(&member->poll, UV_READABLE, on_pidfd);
    }
    member->source = source;
    heartbeat_add(roster->heartbeat, source);
    member->image =
        image_start(&roster->services, &(struct image_start){++roster->last_process_id, pid, greeting->hello,
                                                             roster->acts_as_peers ? &user : NULL, source,
                                                             roster->wake_up, roster->quota, &user});
    *VECTOR_ADD(&roster->members) = member;
    return true;
}

static void check_life(const struct roster *roster, struct member *member, bool thoroughly)
{
    if (member->ended)
        return;
    if (member->pid == roster->command_pid && roster->command_ended) {
        member->ended = true;
        member->status = roster->command_status;
    } else if (member->pid != roster->command_pid || thoroughly) {
        member->ended = member->pidfd_fired || ((member->pidfd < 0 || thoroughly) && process_has_ended(member->pid));
        member->status = member->ended ? process_exit_status(member->pid, member->pidfd) : EXIT_STATUS_UNKNOWN;
    }
}

void roster_check_lives(struct roster *roster)
{
    VECTOR_EACH (member, &roster->members)
        check_life(roster, *member, false);
}

static void free_member(uv_handle_t *poll)
{
    free(poll->data);
}

static void dismiss(struct member *member)
{
    member->roster->watched_has_left |= member->pid == member->roster->watched_pid;
    heartbeat_remove(member->roster->heartbeat, member->source);
    image_destroy(member->image);
    if (member->pidfd < 0) {
        free(member);
        return;
    }
    uv_close((uv_handle_t *)&member->poll, free_member);
    close(member->pidfd);
}

void roster_review(struct roster *roster)
{
    size_t kept = 0;

    VECTOR_EACH (member, &roster->members) {
        if ((*member)->ended)
            image_end((*member)->image, IMAGE_EXITED, (*member)->status);
        if (image_is_done((*member)->image))
            dismiss(*member);
        else
            roster->members.items[kept++] = *member;
    }
    roster->members.count = kept;
}

void roster_wake_readers(struct roster *roster)
{
    VECTOR_EACH (member, &roster->members)
        image_wake_if_needed((*member)->image);
}

void roster_abandon(struct roster *roster)
{
    VECTOR_EACH (member, &roster->members) {
        check_life(roster, *member, true);
        image_end((*member)->image, (*member)->ended ? IMAGE_EXITED : IMAGE_ABANDONED, (*member)->status);
    }
}

bool roster_is_catching_up(const struct roster *roster)
{
    VECTOR_EACH (member, &roster->members)
        if (image_has_ended((*member)->image))
            return true;
    return false;
}

void roster_request_scans(struct roster *roster, int32_t pid, uid_t uid)
{
    VECTOR_EACH (member, &roster->members)
        if (!pid || (*member)->pid == pid)
            image_request_scan((*member)->image, uid);
}

void roster_request_saves(struct roster *roster, uint64_t ticket)
{
    VECTOR_EACH (member, &roster->members) {
        check_life(roster, *member, true);
        image_request_save((*member)->image, ticket);
    }
}

bool roster_has_saved(const struct roster *roster, uint64_t ticket)
{
    VECTOR_EACH (member, &roster->members)
        if (!image_has_saved((*member)->image, ticket) || (*member)->ended)
            return false;
    return true;
}
