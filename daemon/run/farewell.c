#include "daemon/run/farewell.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/terminal.h"
#include "base/units.h"
#include "daemon/control.h"
#include "daemon/timebase.h"
#include "store/recording.h"

enum { PROGRESS_AFTER_MS = 1000, SILENCE_TIMEOUT_MS = 5000, MAX_LISTED = 8, COMMAND_WIDTH = 60 };

#define SAY(...) terminal_print_line(stderr, "memtrackd: " __VA_ARGS__)

struct progress {
    const char *path;
    bool wanted;
    bool shown;
};

/* On a terminal the line is rewritten in place; elsewhere it is printed once. */
static void show_progress(struct progress *progress, int64_t backlog)
{
    bool on_terminal = isatty(STDERR_FILENO);

    if (!progress->wanted || timebase_now_ms() < PROGRESS_AFTER_MS || (progress->shown && !on_terminal))
        return;
    AUTO_FREE char *path = text_printable(progress->path);
    fprintf(stderr, "%smemtrackd: finishing %s, %s: ", on_terminal ? "\r\033[K" : "", path,
            duration_format(timebase_now_ms()).text);
    if (backlog)
        fprintf(stderr, "%s addresses to name", count_format((uint64_t)backlog).text);
    else
        fputs("writing", stderr);
    fputs(on_terminal ? "" : "\n", stderr);
    progress->shown = true;
}

static int watch_for_impatience(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    /* Those that were meant for the command do not count. */
    while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0)
        ;
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

/* Leaves the daemon's last word in `message`, or one of ours if there is none. */
static void wait_for_daemon(int control, struct progress *progress, struct control_message *message)
{
    AUTO_CLOSE int impatience = watch_for_impatience();
    struct pollfd watched[] = {{.fd = control, .events = POLLIN}, {.fd = impatience, .events = POLLIN}};

    timebase_start();
    for (message->kind = CONTROL_WORKING; message->kind == CONTROL_WORKING;) {
        int ready = poll(watched, ARRAY_LENGTH(watched), SILENCE_TIMEOUT_MS);

        if (ready == 0 || watched[1].revents) {
            message->kind = CONTROL_STAYING;
            error_set(&message->error,
                      ready ? "%s will be finished in the background"
                            : "the daemon does not answer, so %s is incomplete until it runs again",
                      progress->path);
        } else if (!control_receive(control, message)) {
            message->kind = CONTROL_FAILED;
            error_set(&message->error, "the daemon was killed, so %s is incomplete; the command was not affected",
                      progress->path);
        } else if (message->kind == CONTROL_WORKING) {
            show_progress(progress, message->number);
        }
    }
    if (progress->shown && isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

static void print_totals(const struct recording *recording, const char *path)
{
    const struct heap_row *largest = NULL;
    uint64_t allocs = 0;
    uint64_t bytes = 0;

    VECTOR_EACH (process, &recording->processes) {
        const struct heap_row *heap = &process->heaps.items[HEAP_MALLOC];

        allocs += heap->allocs;
        bytes += heap->bytes;
        largest = !largest || heap->peak_bytes > largest->peak_bytes ? heap : largest;
    }
    if (!largest) {
        SAY("nothing was recorded in %s", path);
        return;
    }
    size_t images = recording->processes.count;
    AUTO_FREE char *among = images > 1 ? text_format(" by %zu process images", images) : text_copy("");
    AUTO_FREE char *whose = images > 1 ? text_format("in the largest, pid %d, ",
                                                     recording->processes.items[largest->process_id - 1].row.pid)
                                       : text_copy("");
    SAY("recorded %s allocation%s (%s)%s in %s", count_format(allocs).text, plural(allocs), size_format(bytes).text,
        among, path);
    SAY("%sthe heap peaked at %s, and %s in %s block%s was live at the end", whose,
        size_format(largest->peak_bytes).text, size_format(largest->live_bytes).text,
        count_format(largest->live_blocks).text, plural(largest->live_blocks));
    SAY("next: memtrack leaks %s, or memtrack hotspots %s --by module", path, path);
}

static void print_warnings(const struct recording *recording, const char *path)
{
    /* The reader's own last warning says that the file is still being written, and print_survivors says it better. */
    size_t count = recording->warnings.count - recording->being_written;

    for (size_t index = 0; index < count && index < MAX_LISTED; index++) {
        const struct warning_row *warning = &recording->warnings.items[index];

        if (warning->process_id)
            SAY("warning: pid %d: %s", recording->processes.items[warning->process_id - 1].row.pid, warning->message);
        else
            SAY("warning: %s", warning->message);
    }
    if (count > MAX_LISTED)
        SAY("%zu more warnings: see memtrack summary %s", count - MAX_LISTED, path);
}

static void print_survivors(const struct recording *recording, const char *path)
{
    size_t count = 0;

    VECTOR_EACH (process, &recording->processes) {
        if (process->row.ending || ++count > MAX_LISTED)
            continue;
        AUTO_FREE char *printable = text_printable(process->row.command);
        AUTO_FREE char *command = text_elide(printable, COMMAND_WIDTH);
        SAY("still recording pid %d (%s)", process->row.pid, command);
    }
    if (count > MAX_LISTED)
        SAY("still recording %zu more", count - MAX_LISTED);
    SAY("%s can be read now, and is finished when the last of the command's children ends", path);
}

bool farewell(int control, const char *path, bool quiet)
{
    struct progress progress = {.path = path, .wanted = !quiet};
    struct control_message message = {0};

    wait_for_daemon(control, &progress, &message);
    if (message.error.message[0]) {
        SAY("%s", message.error.message);
        return message.kind == CONTROL_STAYING;
    }
    CLEANUP(cleanup_recording) struct recording *recording = recording_open(path, &message.error);
    if (!recording) {
        SAY("%s", message.error.message);
        return message.kind == CONTROL_STAYING;
    }
    if (!quiet)
        print_totals(recording, path);
    print_warnings(recording, path);
    if (recording->being_written)
        print_survivors(recording, path);
    return message.kind == CONTROL_STAYING;
}
