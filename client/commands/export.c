#include "client/export/job.h"

#include "base/text.h"
#include "client/commands/commands.h"
#include "client/export/atomic_file.h"
#include "viewer/viewer.h"

struct format {
    const char *name;
    export_writer *write;
    bool lists_stacks; /* --measure and --top apply */
    bool is_binary;
    const char *reader; /* the program that opens such a file */
};

static bool html_write(struct export_job *job, FILE *out, struct error *error)
{
    bool is_partial = false;
    bool written = saved_page_write(job->report, out, &is_partial, error);

    if (is_partial)
        export_note(job, "some processes, heaps or windows are left out, to keep the file small; --pid, --heap, --from "
                         "and --to choose one");
    return written;
}

static const struct format formats[] = {
    {"pprof", pprof_write, .lists_stacks = true, .is_binary = true, .reader = "go tool pprof"},
    {"folded", folded_write, .lists_stacks = true, .reader = "flamegraph.pl"},
    {"speedscope", speedscope_write, .lists_stacks = true, .reader = "speedscope"},
    {"massif", massif_write, .reader = "ms_print"},
    {"perfetto", perfetto_write, .reader = "Perfetto, at ui.perfetto.dev"},
    {"html", html_write, .reader = "a browser"},
};

static const struct format *find_format(const char *name, struct error *error)
{
    AUTO_FREE char *choices = NULL;

    for (const struct format *format = formats; format < formats + ARRAY_LENGTH(formats); format++) {
        if (name && strcmp(name, format->name) == 0)
            return format;
        text_append(&choices, ", ", "%s", format->name);
    }
    if (name)
        error_set(error, "--format: '%s' is not a format; use one of %s", name, choices);
    else
        error_set(error, "export needs a format; add --format and one of %s", choices);
    return NULL;
}

static bool read_options(struct export_job *job, const struct format *format, struct error *error)
{
    const struct options *options = job->report->options;

    if (options->measure && !options_find_choice(options->measure, measure_names, MEASURES, &job->measure, error))
        return error_prefix(error, "--measure: '%s' is not a measure; ", options->measure);
    if (!format->lists_stacks && (options->measure || options->has_top))
        return error_set(error, "%s does not apply to the format %s; leave it out",
                         options->measure ? "--measure" : "--top", format->name);
    if (!options->output)
        return error_set(error, "export needs a file to write; add -o OUT, or -o - for standard output");
    return true;
}

static bool write_file(struct export_job *job, const struct format *format, struct error *error)
{
    const struct options *options = job->report->options;
    CLEANUP(atomic_file_deinit) struct atomic_file output = {.path = options->output, .replaces = options->force};

    if (!atomic_file_open(&output, job->report->recording->path, error))
        return false;
    if (format->is_binary && isatty(fileno(output.stream)))
        return error_set(error, "the format %s is not text; name a file with -o, or use a pipe", format->name);
    if (!format->write(job, output.stream, error) || !atomic_file_commit(&output, error))
        return false;
    report_print_warnings_aside(job->report);
    VECTOR_EACH (note, &job->notes)
        terminal_print_line(stderr, "memtrack: %s", *note);
    if (output.temporary)
        terminal_print_line(stderr, "memtrack: wrote %s; open it with %s", output.path, format->reader);
    return true;
}

static bool run(struct report *report, struct error *error)
{
    struct export_job job = {.report = report, .measure = MEASURE_PEAK};
    const struct format *format = find_format(report->options->export_format, error);
    bool is_written =
        format && read_options(&job, format, error) && report_analyse(report, error) && write_file(&job, format, error);

    VECTOR_FREE_EACH(&job.notes, free);
    return is_written;
}

const struct command export_command = {
    .name = "export",
    .operands = "[FILE] --format FORMAT -o OUT",
    .max_operands = 1,
    .option_sets = OPTIONS_FILTER | OPTIONS_OUTPUT | OPTIONS_EXPORT,
    .purpose = "write a file that another tool reads",
    .description = "Writes the recording in another tool's format. An OUT of - is standard output.\n"
                   "  pprof       every measure by stack, with the labels host, rank and pid\n"
                   "  folded      one measure by stack, for flame graphs\n"
                   "  speedscope  a profile for each measure\n"
                   "  massif      one process over time, for ms_print and massif-visualizer\n"
                   "  perfetto    each heap, its largest modules and RSS over time, with marks\n"
                   "  html        the page of 'memtrack view' as one file, for a bug report\n"
                   "A format that would add heaps up holds only malloc, or the one that --heap\n"
                   "names. The 20,000 heaviest stacks, or as many as --top says, keep all their\n"
                   "callers; the rest keep their owner and their line of Python.\n",
    .examples = "  memtrack export run.db --format pprof -o run.pb.gz\n"
                "  memtrack export run.db --format folded --measure leaked -o - | flamegraph.pl > leaks.svg\n",
    .run = run,
};
