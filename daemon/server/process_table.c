#include "daemon/server/process_table.h"

/* One image of a process. */
struct table_entry {
    uv_poll_t poll; /* open only if there is a pidfd */
    struct process_table *table;
    int32_t pid;
    int pidfd;
    bool pidfd_fired;
    bool ended;
    struct exit_status status;
    struct image *image;
    struct source *source; /* it belongs to the image */
};

static void on_pidfd(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct table_entry *entry = poll->data;

    entry->pidfd_fired = true;
    uv_poll_stop(poll);
    uv_async_send(entry->table->wake_up);
}

static bool resume_stream(struct process_table *table, const struct greeting *greeting, struct error *error)
{
    cleanup_close(&greeting->memory);
    VECTOR_EACH (entry, &table->entries)
        if ((*entry)->pid == greeting->peer.pid && image_resume((*entry)->image, &greeting->hello, greeting->socket))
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

bool process_table_admit(struct process_table *table, const struct greeting *greeting, struct error *error)
{
    /* How an earlier image with the same pid must have ended, by the origin of the new one. */
    static const enum image_ending endings[] = {
        [WIRE_ORIGIN_EXEC] = IMAGE_REPLACED, [WIRE_ORIGIN_FORK] = IMAGE_EXITED, [WIRE_ORIGIN_ATTACH] = IMAGE_DETACHED};
    CLEANUP(credentials_deinit) struct credentials user = {0};

    if (greeting->hello.origin == WIRE_ORIGIN_RESUME)
        return resume_stream(table, greeting, error);
    credentials_init(&user, &greeting->peer, greeting->socket);
    struct source *source = create_source(greeting, error);
    if (!source)
        return false;
    int32_t pid = greeting->peer.pid;
    VECTOR_EACH (earlier, &table->entries)
        if ((*earlier)->pid == pid)
            image_end((*earlier)->image, endings[greeting->hello.origin], EXIT_STATUS_UNKNOWN);
    if (greeting->hello.origin == WIRE_ORIGIN_EXEC)
        launches_note_hello(table->services.launches, greeting->hello.pid);

    struct table_entry *entry = memory_allocate(1, sizeof *entry);
    *entry = (struct table_entry){.poll.data = entry, .table = table, .pid = pid, .pidfd = process_open(pid)};
    if (entry->pidfd >= 0) {
        uv_poll_init(table->wake_up->loop, &entry->poll, entry->pidfd);
        uv_poll_start(&entry->poll, UV_READABLE, on_pidfd);
    }
    entry->source = source;
    heartbeat_add(table->heartbeat, source);
    entry->image = image_start(&table->services, &(struct image_start){++table->last_process_id, pid, greeting->hello,
                                                                       table->acts_as_peers ? &user : NULL, source,
                                                                       table->wake_up, table->quota, &user});
    *VECTOR_ADD(&table->entries) = entry;
    return true;
}

/* Without `thoroughly`, a process that has a pidfd costs no system call, and the command is left to its parent. */
static void check_life(const struct process_table *table, struct table_entry *entry, bool thoroughly)
{
    if (entry->ended)
        return;
    if (entry->pid == table->command_pid && table->command_ended) {
        entry->ended = true;
        entry->status = table->command_status;
    } else if (entry->pid != table->command_pid || thoroughly) {
        entry->ended = entry->pidfd_fired || ((entry->pidfd < 0 || thoroughly) && process_has_ended(entry->pid));
        entry->status = entry->ended ? process_exit_status(entry->pid, entry->pidfd) : EXIT_STATUS_UNKNOWN;
    }
}

void process_table_check_lives(struct process_table *table)
{
    VECTOR_EACH (entry, &table->entries)
        check_life(table, *entry, false);
}

static void free_entry(uv_handle_t *poll)
{
    free(poll->data);
}

/* Returns whether the entry stays. Otherwise it is destroyed. */
static bool review_entry(struct process_table *table, struct table_entry *entry)
{
    if (entry->ended)
        image_end(entry->image, IMAGE_EXITED, entry->status);
    if (!image_is_done(entry->image))
        return true;
    table->watched_has_left |= entry->pid == table->watched_pid;
    heartbeat_remove(table->heartbeat, entry->source);
    image_destroy(entry->image);
    if (entry->pidfd < 0) {
        free(entry);
    } else {
        uv_close((uv_handle_t *)&entry->poll, free_entry);
        close(entry->pidfd);
    }
    return false;
}

void process_table_review(struct process_table *table)
{
    VECTOR_KEEP_IF(entry, &table->entries, review_entry(table, *entry));
}

void process_table_wake_readers(struct process_table *table)
{
    VECTOR_EACH (entry, &table->entries)
        image_wake_if_needed((*entry)->image);
}

void process_table_abandon(struct process_table *table)
{
    VECTOR_EACH (entry, &table->entries) {
        check_life(table, *entry, true);
        image_end((*entry)->image, (*entry)->ended ? IMAGE_EXITED : IMAGE_ABANDONED, (*entry)->status);
    }
}

bool process_table_is_catching_up(const struct process_table *table)
{
    VECTOR_EACH (entry, &table->entries)
        if (image_has_ended((*entry)->image))
            return true;
    return false;
}

struct image *process_table_find(const struct process_table *table, int32_t pid, uid_t uid)
{
    VECTOR_EACH (entry, &table->entries) {
        struct image *image = (*entry)->image;

        if ((*entry)->pid == pid && !image_has_ended(image) && !image_is_done(image) && image_is_open_to(image, uid))
            return image;
    }
    return NULL;
}

void process_table_request_scans(struct process_table *table, int32_t pid, uid_t uid)
{
    VECTOR_EACH (entry, &table->entries)
        if (!pid || (*entry)->pid == pid)
            image_request_scan((*entry)->image, uid);
}

void process_table_request_saves(struct process_table *table, uint64_t ticket)
{
    VECTOR_EACH (entry, &table->entries) {
        check_life(table, *entry, true);
        image_request_save((*entry)->image, ticket);
    }
}

bool process_table_has_saved(const struct process_table *table, uint64_t ticket)
{
    VECTOR_EACH (entry, &table->entries)
        if (!image_has_saved((*entry)->image, ticket) || (*entry)->ended)
            return false;
    return true;
}
