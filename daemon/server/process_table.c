#include "daemon/server/process_table.h"

/* One image of a process. */
struct member {
    uv_poll_t poll; /* open only if there is a pidfd */
    struct process_table *process_table;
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
    uv_async_send(member->process_table->wake_up);
}

static bool resume_stream(struct process_table *process_table, const struct greeting *greeting, struct error *error)
{
    cleanup_close(&greeting->memory);
    VECTOR_EACH (member, &process_table->members)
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

bool process_table_admit(struct process_table *process_table, const struct greeting *greeting, struct error *error)
{
    /* What a new hello says of an earlier image with the same pid. */
    static const enum image_ending endings[] = {
        [WIRE_ORIGIN_EXEC] = IMAGE_REPLACED, [WIRE_ORIGIN_FORK] = IMAGE_EXITED, [WIRE_ORIGIN_ATTACH] = IMAGE_DETACHED};
    CLEANUP(credentials_deinit) struct credentials user = {0};

    if (greeting->hello.origin == WIRE_ORIGIN_RESUME)
        return resume_stream(process_table, greeting, error);
    credentials_init(&user, &greeting->peer, greeting->socket);
    struct source *source = create_source(greeting, error);
    if (!source)
        return false;
    int32_t pid = greeting->peer.pid;
    VECTOR_EACH (earlier, &process_table->members)
        if ((*earlier)->pid == pid)
            image_end((*earlier)->image, endings[greeting->hello.origin], EXIT_STATUS_UNKNOWN);
    if (greeting->hello.origin == WIRE_ORIGIN_EXEC)
        launches_note_hello(process_table->services.launches, greeting->hello.pid);

    struct member *member = memory_allocate(1, sizeof *member);
    *member =
        (struct member){.poll.data = member, .process_table = process_table, .pid = pid, .pidfd = process_open(pid)};
    if (member->pidfd >= 0) {
        uv_poll_init(process_table->wake_up->loop, &member->poll, member->pidfd);
        uv_poll_start(&member->poll, UV_READABLE, on_pidfd);
    }
    member->source = source;
    heartbeat_add(process_table->heartbeat, source);
    member->image = image_start(&process_table->services,
                                &(struct image_start){++process_table->last_process_id, pid, greeting->hello,
                                                      process_table->acts_as_peers ? &user : NULL, source,
                                                      process_table->wake_up, process_table->quota, &user});
    *VECTOR_ADD(&process_table->members) = member;
    return true;
}

static void check_life(const struct process_table *process_table, struct member *member, bool thoroughly)
{
    if (member->ended)
        return;
    if (member->pid == process_table->command_pid && process_table->command_ended) {
        member->ended = true;
        member->status = process_table->command_status;
    } else if (member->pid != process_table->command_pid || thoroughly) {
        member->ended = member->pidfd_fired || ((member->pidfd < 0 || thoroughly) && process_has_ended(member->pid));
        member->status = member->ended ? process_exit_status(member->pid, member->pidfd) : EXIT_STATUS_UNKNOWN;
    }
}

void process_table_check_lives(struct process_table *process_table)
{
    VECTOR_EACH (member, &process_table->members)
        check_life(process_table, *member, false);
}

static void free_member(uv_handle_t *poll)
{
    free(poll->data);
}

static void dismiss(struct member *member)
{
    member->process_table->watched_has_left |= member->pid == member->process_table->watched_pid;
    heartbeat_remove(member->process_table->heartbeat, member->source);
    image_destroy(member->image);
    if (member->pidfd < 0) {
        free(member);
        return;
    }
    uv_close((uv_handle_t *)&member->poll, free_member);
    close(member->pidfd);
}

void process_table_review(struct process_table *process_table)
{
    size_t kept = 0;

    VECTOR_EACH (member, &process_table->members) {
        if ((*member)->ended)
            image_end((*member)->image, IMAGE_EXITED, (*member)->status);
        if (image_is_done((*member)->image))
            dismiss(*member);
        else
            process_table->members.items[kept++] = *member;
    }
    process_table->members.count = kept;
}

void process_table_wake_readers(struct process_table *process_table)
{
    VECTOR_EACH (member, &process_table->members)
        image_wake_if_needed((*member)->image);
}

void process_table_abandon(struct process_table *process_table)
{
    VECTOR_EACH (member, &process_table->members) {
        check_life(process_table, *member, true);
        image_end((*member)->image, (*member)->ended ? IMAGE_EXITED : IMAGE_ABANDONED, (*member)->status);
    }
}

bool process_table_is_catching_up(const struct process_table *process_table)
{
    VECTOR_EACH (member, &process_table->members)
        if (image_has_ended((*member)->image))
            return true;
    return false;
}

void process_table_request_scans(struct process_table *process_table, int32_t pid, uid_t uid)
{
    VECTOR_EACH (member, &process_table->members)
        if (!pid || (*member)->pid == pid)
            image_request_scan((*member)->image, uid);
}

void process_table_request_saves(struct process_table *process_table, uint64_t ticket)
{
    VECTOR_EACH (member, &process_table->members) {
        check_life(process_table, *member, true);
        image_request_save((*member)->image, ticket);
    }
}

bool process_table_has_saved(const struct process_table *process_table, uint64_t ticket)
{
    VECTOR_EACH (member, &process_table->members)
        if (!image_has_saved((*member)->image, ticket) || (*member)->ended)
            return false;
    return true;
}
