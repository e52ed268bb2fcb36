#include "daemon/cli/exit_findings.h"

#include <pthread.h>
#include <signal.h>

#include "analysis/findings/findings.h"
#include "analysis/holders/snapshot_set.h"
#include "analysis/peak/process_peak.h"
#include "analysis/rss/earlier.h"
#include "base/say.h"
#include "base/shell.h"
#include "base/terminal.h"
#include "base/text.h"
#include "base/units.h"

enum { COMMAND_WIDTH = 40, SOURCE_WIDTH = 100 };
enum { LEAST_EARLIER_BYTES = 32 << 20 };
enum { MINOR_SHARE = 50 }; /* a line that holds less than 1/50 of the peak is not named */

/* The peak takes about as long to find as the findings, so a second thread does that, with a reader of its own. */
struct peak_search {
    struct recording *recording;
    const struct wrappers *wrappers;
    struct filter filter;
    struct analysis *analysis;
    struct process_peaks peaks;
    bool is_done;
    struct error error;
};

struct exit_report {
    struct recording *recording;
    const bool *selected;
    const struct process *first; /* the command, or the process that was attached to */
    bool has_several_pids;
    struct wrappers wrappers;
    struct suppressions suppressions;
    struct analysis *analysis;
    struct findings findings;
    struct peak_search search;
};

static void exit_report_deinit(struct exit_report *report)
{
    process_peaks_deinit(&report->search.peaks);
    analysis_destroy(report->search.analysis);
    recording_close(report->search.recording);
    findings_deinit(&report->findings);
    analysis_destroy(report->analysis);
    suppressions_deinit(&report->suppressions);
    wrappers_deinit(&report->wrappers);
}

static char *shorten(const char *text, size_t width)
{
    AUTO_FREE char *printable = text_printable(text);

    return text_elide(printable, width);
}

static char *describe_process(const struct process *process)
{
    AUTO_FREE char *command = shorten(process->row.command, COMMAND_WIDTH);

    return text_format("pid %d (%s)", process->row.pid, command);
}

static char *describe_kill(struct exit_report *report, const struct process *process, const struct kill_row *kill)
{
    const char *killer = kill->killer == KILLER_OOM ? "the kernel's OOM killer" : "SIGKILL";
    CLEANUP(process_peak_deinit) struct process_peak last = {0};
    struct error ignored;

    process_peak_find_last(&last, report->analysis, process, kill, &ignored);
    char *text = text_format("was killed by %s with %s resident", killer, size_format(last.rss).text);
    if (kill->killer == KILLER_OOM && kill->limit_bytes)
        text_append(&text, ", ", "under a limit of %s", size_format(kill->limit_bytes).text);
    return text;
}

static const char *name_signal(int number)
{
    static const char *const names[] = {
        [SIGHUP] = "SIGHUP",   [SIGINT] = "SIGINT",   [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL",
        [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",
        [SIGKILL] = "SIGKILL", [SIGSEGV] = "SIGSEGV", [SIGPIPE] = "SIGPIPE", [SIGTERM] = "SIGTERM",
    };

    return (size_t)number < ARRAY_LENGTH(names) ? names[number] : NULL;
}

/* Returns NULL for a process that ended well, or that goes on. */
static char *describe_end(struct exit_report *report, const struct process *process, bool *is_oom)
{
    const struct process_row *row = &process->row;
    CLEANUP(oom_history_deinit) struct oom_history oom_history = {0};
    struct error ignored;

    if (row->signal == SIGKILL && oom_history_load(&oom_history, report->recording, process, &ignored) &&
        oom_history.was_killed) {
        *is_oom = oom_history.kill.killer == KILLER_OOM;
        return describe_kill(report, process, &oom_history.kill);
    }
    if (row->signal > 0 && name_signal(row->signal))
        return text_format("was ended by %s", name_signal(row->signal));
    if (row->signal > 0)
        return text_format("was ended by signal %d", row->signal);
    return row->exit_code > 0 ? text_format("exited with status %d", row->exit_code) : NULL;
}

/* Children exit with all sorts of statuses and signals, so only a SIGKILL is reported for them. One line stands for all
 * such children, and it is about one that ran out of memory if there is any. */
static void print_ends(struct exit_report *report)
{
    AUTO_FREE char *of_command = NULL;
    AUTO_FREE char *of_children = NULL;
    bool has_child_oom = false;
    size_t killed = 0;

    VECTOR_EACH (process, &report->recording->processes) {
        bool is_command = process->row.pid == report->first->row.pid;
        bool is_oom = false;

        if (!report->selected[process->row.id] || (!is_command && process->row.signal != SIGKILL))
            continue;
        if (!is_command)
            killed++;
        AUTO_FREE char *end = is_command || !has_child_oom ? describe_end(report, process, &is_oom) : NULL;
        if (end && is_command) {
            free(of_command);
            of_command = text_copy(end);
        } else if (end && (is_oom || !of_children)) {
            AUTO_FREE char *who = describe_process(process);

            free(of_children);
            of_children = text_format("%s %s", who, end);
            has_child_oom = is_oom;
        }
    }
    if (killed > 1)
        text_append(&of_children, "; ", "%zu more of its processes got SIGKILL", killed - 1);
    if (of_children)
        say("%s", of_children);
    if (of_command)
        say("the program %s", of_command);
}

static void print_peak(const struct exit_report *report)
{
    const struct process_peak *peak = report->search.peaks.items;

    if (!report->search.peaks.count)
        return;
    AUTO_FREE char *text =
        text_format("resident memory peaked at %s%s", peak->is_estimate ? "about " : "", size_format(peak->rss).text);
    if (report->has_several_pids) {
        AUTO_FREE char *who = describe_process(peak->process);

        text_append(&text, " in ", "%s", who);
    }
    struct finding top = {0};
    if (peak->lines.list.count && !peak->is_approximate)
        finding_locate(&top, report->search.analysis, peak->lines.list.items[0].stack_id);
    AUTO_FREE char *line = finding_describe_line(&top);
    if (line && peak->lines.list.items[0].bytes >= peak->rss / MINOR_SHARE)
        text_append(&text, ", ", "with %s from %s", size_format(peak->lines.list.items[0].bytes).text, line);
    say("%s", text);
}

static void print_finding(const struct exit_report *report, const struct finding *finding)
{
    AUTO_FREE char *text = finding_describe(finding);
    AUTO_FREE char *line = finding_describe_line(finding);

    if (finding->what && finding->kind != FINDING_OUT_OF_MEMORY)
        text_append(&text, ": ", "%s", finding->what);
    if (finding->processes > 1) {
        text_append(&text, ", ", "in %zu processes", finding->processes);
    } else if (report->has_several_pids) {
        AUTO_FREE char *who = describe_process(finding->process);

        text_append(&text, ", in ", "%s", who);
    }
    say("%s", text);
    if (line && finding->is_inferred)
        text_append(&line, " ", "(inferred)");
    if (line && finding->source) {
        AUTO_FREE char *source = shorten(finding->source, SOURCE_WIDTH);

        text_append(&line, ": ", "%s", source);
    }
    if (line)
        say("  %s", line);
    const struct named_holder *holder = named_holders_find_main(&finding->holders);
    if (holder && holder->kind == HOLDER_REACHABLE) {
        AUTO_FREE char *label = shorten(holder->label, SOURCE_WIDTH);

        say("  %s%s", holder->is_shared ? "" : "held by ", label);
    }
    if (finding->advice.count)
        say("  %s", finding->advice.items[0]);
}

/* In a file that others share, the commands are narrowed to the process that the line above was about. */
static char *describe_selection(const struct exit_report *report, const struct process *process)
{
    char *text = shell_quote_path(report->recording->path);

    if (!report->selected[0])
        text_append(&text, " ", "--pid %d", (process ? process : report->first)->row.pid);
    return text;
}

/* No recorded line can explain memory from before an attach, but a snapshot can. */
static void print_earlier(const struct exit_report *report)
{
    const struct process *process = report->first;
    CLEANUP(memory_history_deinit) struct memory_history history = {0};
    struct snapshot_row snapshot;
    struct error ignored;

    if (process->row.origin != STARTED_BY_ATTACH ||
        !memory_history_load(&history, report->recording, process, &ignored) || !history.samples.count)
        return;
    const struct memory_row *sample = &history.samples.items[history.samples.count - 1];
    if (!earlier_is_most(process, sample) || sample->parts[PART_EARLIER] < LEAST_EARLIER_BYTES ||
        !snapshot_find_nearest(&snapshot, report->recording, process, sample->ms, &ignored) ||
        (!snapshot.number && process->row.ending != ENDED_BY_DETACH))
        return;
    AUTO_FREE char *selection = describe_selection(report, process);
    AUTO_FREE char *command =
        snapshot.number ? text_format("holders %s", selection) : text_format("snapshot %d", process->row.pid);
    say("what keeps the memory from before the attach: memtrack %s", command);
}

static void print_next(const struct exit_report *report)
{
    const struct finding_list *list = &report->findings.list;
    AUTO_FREE char *of_leaks = describe_selection(report, list->count ? list->items[0].process : NULL);
    AUTO_FREE char *of_peak =
        describe_selection(report, report->search.peaks.count ? report->search.peaks.items[0].process : NULL);
    AUTO_FREE char *more = list->count > 1
                               ? text_format(" (%zu more finding%s)", list->count - 1, plural(list->count - 1))
                               : text_copy("");

    say("next%s: memtrack leaks %s, or memtrack peak %s", more, of_leaks, of_peak);
}

static void *search_for_peak(void *context)
{
    struct peak_search *search = context;
    struct error *error = &search->error;

    search->analysis = analysis_create(search->recording, search->wrappers, &search->filter, error);
    search->is_done =
        search->analysis && process_peaks_find(&search->peaks, search->analysis, error) &&
        (!search->peaks.count || process_peak_explain(search->peaks.items, search->analysis, EFFORT_QUICK, error));
    return NULL;
}

static bool analyse(struct exit_report *report, struct error *error)
{
    struct filter filter = {.images = report->selected, .image_count = report->recording->processes.count + 1};
    struct peak_search *search = &report->search;
    pthread_t thread;

    wrappers_add_built_in(&report->wrappers);
    suppressions_add_built_in(&report->suppressions);
    if (!wrappers_add_configured(&report->wrappers, error))
        return false;
    /* Any other way of opening the file again would drop the POSIX locks that the first reader has on it. */
    *search = (struct peak_search){.recording = recording_open_own(report->recording->path, error),
                                   .wrappers = &report->wrappers,
                                   .filter = filter};
    if (!search->recording)
        return false;
    bool has_thread = pthread_create(&thread, NULL, search_for_peak, search) == 0;
    report->analysis = analysis_create(report->recording, &report->wrappers, &filter, error);
    bool has_findings =
        report->analysis && findings_gather(&report->findings, report->analysis, &report->suppressions, error);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        search_for_peak(search);
    if (!search->is_done)
        *error = search->error;
    return has_findings && search->is_done;
}

void exit_findings_print(struct recording *recording, const bool *selected)
{
    CLEANUP(exit_report_deinit) struct exit_report report = {.recording = recording, .selected = selected};
    struct error error;

    VECTOR_EACH (process, &recording->processes) {
        if (!selected[process->row.id])
            continue;
        if (!report.first)
            report.first = process;
        report.has_several_pids |= process->row.pid != report.first->row.pid;
    }
    if (!report.first)
        return;
    if (!analyse(&report, &error)) {
        say("the findings are left out: %s", error.message);
        return;
    }
    print_ends(&report);
    print_peak(&report);
    if (report.findings.list.count)
        print_finding(&report, report.findings.list.items);
    else
        say("%s", report.findings.verdict);
    print_earlier(&report);
    print_next(&report);
}
