/* `memtrack snapshot`. It reads a process itself, or else asks the daemon that is recording the process. */
#include <signal.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/units.h"
#include "client/commands/commands.h"
#include "client/output/snapshot_report.h"
#include "client/snapshot/capture.h"
#include "process/output_path.h"
#include "process/proc.h"
#include "process/snapshot_request.h"
#include "process/watch.h"
#include "store/write/whole_recording.h"

/* The report's analysis must be ready. */
static bool print_holders(struct report *report, bool is_unsaved, struct error *error)
{
    CLEANUP(snapshot_report_deinit) struct snapshot_report snapshots = {.report = report, .is_unsaved = is_unsaved};

    if (!snapshot_report_load(&snapshots, error))
        return false;
    snapshot_report_print_holders(&snapshots);
    return true;
}

/* A signal waits until the file is whole or gone, so that no part of it is left behind. */
static bool save(const struct capture *capture, const char *path, bool replaces, struct error *error)
{
    sigset_t all;
    sigset_t before;

    signal(SIGXFSZ, SIG_IGN); /* so that a write past the size limit fails, and does not end the program */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool is_saved = whole_recording_write(&capture->rows, path, replaces, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return is_saved;
}

/* The answer is printed from memory, so it is not lost if the file cannot be written. */
static bool save_and_print(struct report *report, struct capture *capture, const char *path, struct error *error)
{
    struct error failure;

    capture_finish(capture);
    bool is_saved = save(capture, path, report->options->force, &failure);
    struct recording *recording = whole_recording_open(&capture->rows, is_saved ? path : "unsaved", error);
    if (!recording || !report_analyse_recording(report, recording, error) || !print_holders(report, !is_saved, error))
        return false;
    return is_saved || error_set(error, "the snapshot was not saved: %s", failure.message);
}

/* This command is itself a descendant in `memtrack snapshot $$ --children`. */
static void list_descendants(const struct options *options, int32_t pid, struct pid_list *descendants)
{
    if (options->children)
        proc_list_descendants(pid, descendants);
    VECTOR_KEEP_IF(descendant, descendants, *descendant != getpid() && !process_has_ended(*descendant));
}

static bool read_process(struct report *report, int32_t pid, struct error *error)
{
    const struct options *options = report->options;
    AUTO_FREE char *name = proc_thread_name(pid, pid);
    AUTO_FREE char *path = output_path_make(options->output, name ?: "unknown", pid);
    CLEANUP(pid_list_deinit) struct pid_list descendants = {0};
    CLEANUP(capture_deinit) struct capture capture = {0};
    struct error failure;

    if (!whole_recording_check(path, options->force, error))
        return false;
    list_descendants(options, pid, &descendants);
    capture_init(&capture);
    if (!capture_process(&capture, pid, options->stop, error))
        return error_prefix(error, "cannot read %d: ", pid);
    VECTOR_EACH (child, &descendants) {
        if (capture_process(&capture, *child, options->stop, &failure) || process_has_ended(*child))
            continue;
        error_prefix(&failure, "its descendant %d is left out: ", *child);
        batch_put_warning(&capture.rows, &(struct warning_row){.message = failure.message});
    }
    return save_and_print(report, &capture, path, error);
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat first;
    struct stat second;

    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool read_core(struct report *report, const char *core_path, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(memory_source_deinit) struct memory_source core = {0};
    CLEANUP(capture_deinit) struct capture capture = {0};

    if (options->children)
        return error_set(error, "--children: a core file holds one process; leave it out, or give a pid");
    if (access(core_path, F_OK) != 0)
        return error_set(error, "'%s' is neither a pid nor a file; give a process's pid, or a core file", core_path);
    if (!memory_source_open_core(&core, core_path, error))
        return false;
    AUTO_FREE char *path = output_path_make(options->output, "core", core.pid);
    if (is_same_file(path, core_path))
        return error_set(error, "%s is the core file itself; choose another file with -o", path);
    if (!whole_recording_check(path, options->force, error))
        return false;
    capture_init(&capture);
    return capture_core(&capture, &core, error) && save_and_print(report, &capture, path, error);
}

/* The process images that have a new snapshot in a daemon's recording, and why others have none. */
struct requests {
    VECTOR(bool) images; /* by process id */
    VECTOR(char *) failures;
};

static void requests_deinit(struct requests *requests)
{
    VECTOR_FREE(&requests->images);
    VECTOR_FREE_EACH(&requests->failures, free);
}

static bool ask_daemon(struct report *report, const char *socket, int32_t pid, struct error *error)
{
    struct options *options = report->options;
    CLEANUP(pid_list_deinit) struct pid_list descendants = {0};
    CLEANUP(requests_deinit) struct requests requests = {0};
    struct recorded_snapshot first;
    struct recorded_snapshot next;
    struct error failure;

    list_descendants(options, pid, &descendants);
    if (!snapshot_request_make(socket, pid, options->stop, &first, error))
        return error_prefix(error, "cannot add a snapshot to the recording of %d: ", pid);
    *VECTOR_AT(&requests.images, first.process_id) = true;
    VECTOR_EACH (child, &descendants) {
        if (snapshot_request_make(socket, *child, options->stop, &next, &failure))
            *VECTOR_AT(&requests.images, next.process_id) = true;
        else if (!process_has_ended(*child))
            *VECTOR_ADD(&requests.failures) = text_format("its descendant %d is left out: %s", *child, failure.message);
    }
    options->filter.images = requests.images.items;
    options->filter.image_count = requests.images.count;
    if (!report_analyse_file(report, first.path, error))
        return error_prefix(error, "the snapshot is in %s, but ", first.path);
    /* The suggested commands are then about this process too. */
    if (!options->children && report->recording->processes.count > 1)
        options->filter.pid = recording_find_process(report->recording, first.process_id) ? pid : 0;
    VECTOR_EACH (message, &requests.failures)
        recording_add_warning(report->recording, *message);
    return print_holders(report, false, error);
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    const char *target = options->operands.items[0];
    uint64_t pid = 0;

    if (options->output && !output_path_check(options->output, error))
        return false;
    if (!*target || target[strspn(target, "0123456789")])
        return read_core(report, target, error);
    if (!count_parse(target, INT32_MAX, &pid, error) || !pid)
        return error_set(error, "'%s' is not a process id; find the pid with ps, or write ./%s for a core file", target,
                         target);
    AUTO_FREE char *socket = options->output ? NULL : snapshot_request_find_daemon((int32_t)pid);
    return socket ? ask_daemon(report, socket, (int32_t)pid, error) : read_process(report, (int32_t)pid, error);
}

const struct command snapshot_command = {
    .name = "snapshot",
    .operands = "PID|CORE",
    .min_operands = 1,
    .max_operands = 1,
    .option_sets = OPTIONS_SNAPSHOT | OPTIONS_OUTPUT | OPTIONS_FORMAT | OPTIONS_DEPTH,
    .reads_snapshots = true,
    .purpose = "what keeps the memory of any process, recorded or not",
    .description = "Reads a running process or a core file, and names the variables that keep its\n"
                   "memory. Nothing is loaded into the process, and it stands still for at most\n"
                   "100 ms. The snapshot is saved as memtrack.NAME.PID.db, or in the recording of\n"
                   "a process that is being recorded, unless -o is given. It has names and sizes,\n"
                   "and none of the program's data.\n",
    .examples = "  memtrack snapshot 4242\n"
                "  memtrack snapshot 4242 --children -o workers.db\n"
                "  memtrack snapshot core.4242\n",
    .run = run,
};
