#include "daemon/cli/exit_summary.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/say.h"
#include "base/shell.h"
#include "base/units.h"
#include "daemon/cli/exit_findings.h"
#include "process/request.h"
#include "process/timebase.h"
#include "store/recording.h"
#include "store/tables/error_rows.h"
#include "store/warnings.h"

enum { PROGRESS_AFTER_MS = 1000, MAX_LISTED = 8, COMMAND_WIDTH = 60 };

#define SILENCE_FORMAT "the daemon does not answer, so %s is incomplete until it runs again"

struct progress {
    const char *path;
    bool wanted;
    bool shown;
    bool was_daemon_killed;
};

/* On a terminal the line is rewritten in place; elsewhere it is printed once. */
static void show_progress(struct progress *progress, int64_t backlog)
{
    bool on_terminal = isatty(STDERR_FILENO);

    if (!progress->wanted || timebase_now_ms() < PROGRESS_AFTER_MS || (progress->shown && !on_terminal))
        return;
    AUTO_FREE char *path = text_printable(progress->path);
    fprintf(stderr, "%s%s: finishing %s, %s: ", on_terminal ? "\r\033[K" : "", speaker, path,
            duration_format(timebase_now_ms()).text);
    if (backlog)
        fprintf(stderr, "%s addresses to name", count_format((uint64_t)backlog).text);
    else
        fputs("writing", stderr);
    fputs(on_terminal ? "" : "\n", stderr);
    progress->shown = true;
}

static int watch_for_interrupts(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    /* Signals that are pending now were meant for the command, so they are discarded. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        ;
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Leaves the daemon's final message in `message`. If the wait ends without one, it makes one up. */
static void wait_for_daemon(int control, struct progress *progress, struct control_message *message)
{
    AUTO_CLOSE int interrupts = watch_for_interrupts();
    struct pollfd watched[] = {{.fd = control, .events = POLLIN}, {.fd = interrupts, .events = POLLIN}};

    timebase_start(0);
    message->kind = CONTROL_WORKING;
    while (message->kind == CONTROL_WORKING || message->kind == CONTROL_TARGET_LEFT) {
        int ready = poll(watched, ARRAY_LENGTH(watched), WIRE_SILENCE_MS);

        if (ready == 0 || watched[1].revents) {
            message->kind = CONTROL_STAYING;
            error_set(&message->error, ready ? "%s will be finished in the background" : SILENCE_FORMAT,
                      progress->path);
        } else if (!control_receive(control, message)) {
            message->kind = CONTROL_FAILED;
            progress->was_daemon_killed = true;
        } else if (message->kind == CONTROL_WORKING) {
            show_progress(progress, message->number);
        }
    }
    if (progress->shown && isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

/* Returns a flag for each process id, which says whether the summary is about it. Id 0 is the recording as a whole. */
static bool *select_family(const struct recording *recording, int32_t pid, int64_t since_ms)
{
    bool *selected = memory_allocate(recording->processes.count + 1, sizeof *selected);
    CLEANUP(map_deinit) struct map family = {0};

    selected[0] = !pid;
    map_put(&family, (uint32_t)pid, 1);
    VECTOR_EACH (process, &recording->processes) {
        const struct process_row *row = &process->row;

        selected[row->id] =
            !pid || (row->started_ms >= since_ms && (row->pid == pid || map_get(&family, (uint32_t)row->parent_pid)));
        if (selected[row->id])
            map_put(&family, (uint32_t)row->pid, 1);
    }
    return selected;
}

/* Returns false if there is no process. */
static bool print_totals(const struct recording *recording, const bool *selected)
{
    size_t images = 0;
    uint64_t allocs = 0;
    uint64_t bytes = 0;

    VECTOR_EACH (process, &recording->processes) {
        if (!selected[process->row.id])
            continue;
        images++;
        allocs += process->heaps.items[HEAP_MALLOC].allocs;
        bytes += process->heaps.items[HEAP_MALLOC].bytes;
    }
    if (!images) {
        say("nothing was recorded in %s", recording->path);
        return false;
    }
    AUTO_FREE char *among = images > 1 ? text_format(" by %zu processes", images) : text_copy("");
    say("%s %s allocation%s (%s)%s in %s", recording->estimated ? "sampled an estimated" : "recorded",
        count_format(allocs).text, plural(allocs), size_format(bytes).text, among, recording->path);
    return true;
}

static void print_errors(struct recording *recording, const bool *selected)
{
    CLEANUP(error_rows_deinit) struct error_rows rows = {0};
    struct error ignored;
    unsigned watched = 0;
    uint64_t count = 0;

    VECTOR_EACH (process, &recording->processes)
        if (selected[process->row.id])
            error_rows_load(&rows, &watched, recording, process, &ignored);
    VECTOR_EACH (row, &rows)
        count += row->count;
    AUTO_FREE char *path = shell_quote_path(recording->path);
    if (count)
        say("found %s heap error%s: see memtrack errors %s", count_format(count).text, plural(count), path);
}

static void print_warnings(const struct recording *recording, const bool *selected)
{
    CLEANUP(warning_texts_deinit) struct warning_texts texts = {0};
    VECTOR(struct warning_row) rows = {0};

    /* The reader's last warning says that the file is still being written, which print_still_running says better. */
    size_t count = recording->being_written ? recording->warnings.count - 1 : recording->warnings.count;
    for (size_t index = 0; index < count; index++)
        if (selected[recording->warnings.items[index].process_id])
            *VECTOR_ADD(&rows) = recording->warnings.items[index];
    warning_texts_add_folded(&texts, recording, rows.items, rows.count);
    VECTOR_FREE(&rows);
    for (size_t index = 0; index < MIN(texts.count, MAX_LISTED); index++)
        say("warning: %s", texts.items[index]);
    if (texts.count > MAX_LISTED) {
        AUTO_FREE char *path = shell_quote_path(recording->path);

        say("%zu more warnings: see memtrack summary %s --top 0", texts.count - MAX_LISTED, path);
    }
}

static void print_still_running(const struct recording *recording, const bool *selected)
{
    size_t count = 0;

    VECTOR_EACH (process, &recording->processes) {
        if (process->row.ending || !selected[process->row.id])
            continue;
        count++;
        if (count > MAX_LISTED)
            continue;
        AUTO_FREE char *printable = text_printable(process->row.command);
        AUTO_FREE char *command = text_elide(printable, COMMAND_WIDTH);
        say("still recording pid %d (%s)", process->row.pid, command);
    }
    if (count > MAX_LISTED)
        say("still recording %zu more", count - MAX_LISTED);
    if (selected[0])
        say("%s can be read now, and is finished when the last of the command's children ends", recording->path);
}

/* A `pid` of 0 selects every process. */
static void summarise(const char *path, int32_t pid, int64_t since_ms, bool quiet)
{
    struct error error;
    CLEANUP(cleanup_recording) struct recording *recording = recording_open(path, &error);

    if (!recording) {
        say("%s", error.message);
        return;
    }
    AUTO_FREE bool *selected = select_family(recording, pid, since_ms);
    bool has_findings = !quiet && print_totals(recording, selected);
    print_warnings(recording, selected);
    if (recording->being_written)
        print_still_running(recording, selected);
    print_errors(recording, selected);
    if (has_findings)
        exit_findings_print(recording, selected);
}

/* Whatever kills a job for its memory may kill the daemon too. The file then has everything up to its last commit. */
static void report_killed_daemon(const char *path, bool was_command_killed, bool quiet)
{
    struct error ignored;

    say("the daemon was killed, so %s is incomplete; %s", path,
        was_command_killed ? "the program was killed too, by SIGKILL" : "the program was not affected");
    if (quiet || !was_command_killed)
        return;
    CLEANUP(cleanup_recording) struct recording *recording = recording_open(path, &ignored);
    AUTO_FREE bool *selected = recording ? select_family(recording, 0, 0) : NULL;
    if (recording)
        exit_findings_print(recording, selected);
}

enum control_kind exit_summary_for_private(int control, const char *path, bool was_command_killed, bool quiet)
{
    struct progress progress = {.path = path, .wanted = !quiet};
    struct control_message message = {0};

    wait_for_daemon(control, &progress, &message);
    if (progress.was_daemon_killed)
        report_killed_daemon(path, was_command_killed, quiet);
    else if (message.error.message[0])
        say("%s", message.error.message);
    else
        summarise(path, 0, 0, quiet);
    return message.kind;
}

bool exit_summary_for_silent(int control, const char *path)
{
    bool is_silent = poll(&(struct pollfd){.fd = control, .events = POLLIN}, 1, 0) == 0;

    if (is_silent)
        say(SILENCE_FORMAT, path);
    return is_silent;
}

bool exit_summary_for_shared(const char *socket, int32_t pid, int64_t since_ms, bool quiet)
{
    struct wire_reply reply;
    struct error error;

    if (!request_make(socket, WIRE_REQUEST_SETTLE, NULL, &reply, &error)) {
        say("the recording may be incomplete: %s", error.message);
        return false;
    }
    if (access(reply.text, R_OK) == 0)
        summarise(reply.text, pid, since_ms, quiet);
    else if (!quiet)
        say("pid %d is recorded in %s, which only the daemon's user can read", pid, reply.text);
    return true;
}
