#include "doctor/doctor.h"
#include "base/text.h"
#include "base/units.h"
#include "client/commands/commands.h"
#include "client/output/group_columns.h"
#include "client/output/prose.h"
#include "process/files.h"

static const char sqlite_magic[] = "SQLite format 3";

static bool is_database(const char *path)
{
    AUTO_CLOSE int descriptor = process_open_path(0, path, NULL);
    char start[sizeof sqlite_magic];

    return descriptor >= 0 && pread(descriptor, start, sizeof start, 0) == sizeof start &&
           memcmp(start, sqlite_magic, sizeof start) == 0;
}

static void put_modules(struct records *records, const struct doctor_finding *finding)
{
    AUTO_FREE char *list = NULL;

    if (records_are_json(records)) {
        json_put_texts(&records->json, records_next_key(records), (const char *const *)finding->modules.items,
                       finding->modules.count);
        return;
    }
    VECTOR_EACH (name, &finding->modules)
        text_append(&list, ", ", "%s", *name);
    records_put_text(records, list);
}

static void print_records(struct report *report, const struct doctor_finding *findings, size_t count, size_t omitted)
{
    CLEANUP(records_deinit) struct records records = {.report = report};

    records_add_columns(&records, "kind", "severity", PROCESS_KEYS, "modules", "message", "advice", NULL);
    for (const struct doctor_finding *finding = findings; finding < findings + count; finding++) {
        struct process live = {.row = {.pid = finding->pid, .rank = STORE_UNKNOWN}};

        records_put_text(&records, doctor_finding_kind_names[finding->kind]);
        records_put_text(&records, severity_names[finding->severity]);
        process_put_values(
            &records, finding->process_id ? recording_find_process(report->recording, finding->process_id) : &live);
        put_modules(&records, finding);
        records_put_text(&records, finding->message);
        records_put_text(&records, finding->advice);
    }
    records_finish(&records, omitted);
}

static void print_heading(struct report *report)
{
    const struct options *options = report->options;
    AUTO_FREE char *subject = options->filter.pid ? text_format("pid %d", options->filter.pid) : NULL;

    if (report->recording) {
        prose_print_heading(report, "Doctor");
        return;
    }
    VECTOR_EACH (path, &options->operands)
        text_append(&subject, " ", "%s", *path);
    prose_print(report, STYLE_STRONG, "Doctor: %s", subject);
}

static void print_verdict(struct report *report, const struct diagnosis *diagnosis)
{
    size_t counts[SEVERITY_COUNT] = {0};
    AUTO_FREE char *verdict = diagnosis_is_healthy(diagnosis) ? text_copy("no problem found") : NULL;

    VECTOR_EACH (finding, &diagnosis->findings)
        counts[finding->severity]++;
    for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++)
        if (counts[severity] && severity != SEVERITY_INFO)
            text_append(&verdict, ", ", "%zu %s%s", counts[severity], severity_names[severity],
                        plural(counts[severity]));
    prose_print(report, STYLE_PLAIN, "%s module%s inspected: %s.", count_format(diagnosis->module_count).text,
                plural(diagnosis->module_count), verdict);
}

static void print_text(struct report *report, const struct diagnosis *diagnosis, size_t count, size_t omitted)
{
    bool has_several = diagnosis->process_count > 1;

    print_heading(report);
    print_verdict(report, diagnosis);
    for (size_t index = 0; index < count; index++) {
        const struct doctor_finding *finding = &diagnosis->findings.items[index];
        const struct process *process =
            has_several && finding->process_id ? recording_find_process(report->recording, finding->process_id) : NULL;

        putchar('\n');
        prose_print(report, doctor_finding_is_problem(finding) ? STYLE_WARNING : STYLE_STRONG, "%s: %s%s%s",
                    severity_names[finding->severity], doctor_finding_kind_names[finding->kind], process ? ", in " : "",
                    process ? process->title : "");
        prose_print(report, STYLE_PLAIN, "%s", finding->message);
        if (finding->severity != SEVERITY_INFO)
            prose_print(report, STYLE_PLAIN, "Remedy: %s", finding->advice);
    }
    putchar('\n');
    prose_print_omission(report, omitted, "finding");
    if (diagnosis->is_verbose) {
        if (diagnosis->basis)
            prose_print(report, STYLE_FAINT, "%s", diagnosis->basis);
        return;
    }
    VECTOR_EACH (finding, &diagnosis->findings)
        if (finding->severity == SEVERITY_INFO && !has_several)
            prose_print(report, STYLE_PLAIN, "%s", finding->message);
    prose_print(report, STYLE_FAINT, "--verbose lists each module's allocator and static TLS.");
}

static bool run(struct report *report, struct error *error)
{
    const struct options *options = report->options;
    CLEANUP(diagnosis_deinit) struct diagnosis diagnosis = {.is_verbose = options->verbose};
    size_t operands = options->operands.count;
    bool is_of_recording = operands ? operands == 1 && is_database(options->operands.items[0]) : !options->filter.pid;
    size_t rows = 0;

    report->terminal = terminal_describe(stdout);
    if (is_of_recording) {
        if (!report_analyse(report, error) || !doctor_examine_recording(&diagnosis, report->analysis, error))
            return false;
        recording_disconnect(report->recording);
    } else if (options->filter.has_rank || options->filter.host) {
        return error_set(error,
                         "--rank and --host choose among a recording's processes; name a recording, or leave them out");
    } else if (!doctor_examine(&diagnosis, options->filter.pid, options->operands.items, operands, error)) {
        return false;
    }
    VECTOR_EACH (finding, &diagnosis.findings)
        if (options->verbose || finding->severity != SEVERITY_INFO)
            rows++;
    size_t shown = MIN(options_row_limit(options, SIZE_MAX), rows);
    if (options->format == FORMAT_TEXT)
        print_text(report, &diagnosis, shown, rows - shown);
    else
        print_records(report, diagnosis.findings.items, shown, rows - shown);
    return true;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "[FILE...]",
    .max_operands = SIZE_MAX,
    .option_sets = OPTIONS_DOCTOR | OPTIONS_PID | OPTIONS_FORMAT,
    .purpose = "why libraries do not load or bind together, and who gets which allocator",
    .description = "Looks for trouble with static TLS, missing libraries and symbols, clashing\n"
                   "runtimes and allocators. FILE is a recording, or ELF files: a program if there\n"
                   "is one, then the libraries that it would open, in order. --pid without a\n"
                   "recording names a live process. Nothing that is inspected is ever run.\n",
    .examples = "  memtrack doctor run.db\n"
                "  memtrack doctor --pid 4242\n"
                "  memtrack doctor /usr/bin/python3 plugin.so\n",
    .run = run,
};
