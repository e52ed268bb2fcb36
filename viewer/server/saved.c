/* The page as one file. It carries the answers that the server would give, the most wanted first, for as long as they
 * fit. Each is compressed by itself, so that the page unpacks only what it shows. */
#include <zlib.h>

#include "analysis/growth/history_loader.h"
#include "base/text.h"
#include "client/export/job.h"
#include "viewer/server/answers.h"
#include "viewer/server/page.h"

enum { ANSWERS_BUDGET = 3 << 20, MAX_SAVED_MARKS = 8 };

/* Whether a subject gets Python and native frames apart, and rows by Python line and by module. */
enum detail { DETAIL_PLAIN, DETAIL_FULL };

/* One heap of one process. */
struct subject {
    const struct process *process;
    const char *heap;
    enum detail detail;
};

struct saving {
    struct session session;
    json_t *answers;
    json_t *verdicts;
    json_t *subjects; /* the set of the processes and of the windows that are saved */
    size_t size;
    bool is_full;
};

static void saving_deinit(struct saving *saving)
{
    session_deinit(&saving->session);
    json_decref(saving->answers);
    json_decref(saving->verdicts);
    json_decref(saving->subjects);
}

static char *encode_base64(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    enum { DIGIT_BITS = 6, DIGIT_MASK = (1 << DIGIT_BITS) - 1 };
    char *text = memory_allocate(size * CHAR_BIT / DIGIT_BITS + 2, 1);
    char *next = text;

    for (size_t bit = 0; bit < size * CHAR_BIT; bit += DIGIT_BITS) {
        size_t index = bit / CHAR_BIT;
        unsigned pair = (unsigned)bytes[index] << CHAR_BIT | (index + 1 < size ? bytes[index + 1] : 0);

        *next++ = digits[pair >> (2 * CHAR_BIT - DIGIT_BITS - bit % CHAR_BIT) & DIGIT_MASK];
    }
    return text;
}

/* Takes the value. Base64 leaves nothing that could end the element that holds it. */
static char *pack(json_t *value)
{
    AUTO_FREE char *text = answers_encode(value);
    uLongf size = compressBound(strlen(text));
    AUTO_FREE uint8_t *bytes = memory_allocate(size, 1);

    return encode_base64(bytes, compress(bytes, &size, (Bytef *)text, strlen(text)) == Z_OK ? size : 0);
}

/* Takes `more`, which adds to the subject's parameters. */
static bool save(struct saving *saving, json_t *subject, json_t *more, struct error *error)
{
    json_object_update_missing(more, subject);
    json_auto_t *parameters = more;
    json_auto_t *answers = answers_gather(&saving->session, parameters);
    const char *part = NULL;
    json_t *answer = NULL;

    json_object_foreach(answers, part, answer)
    {
        const char *failure = json_string_value(json_object_get(answer, "error"));

        if (failure)
            return error_set(error, "%s", failure);
        if (strcmp(part, "verdicts") == 0)
            saving->verdicts = json_incref(answer);
        AUTO_FREE char *data = pack(json_incref(answer));
        json_array_append_new(saving->answers,
                              json_pack("{ss sO ss}", "part", part, "state", parameters, "data", data));
        saving->size += strlen(data);
    }
    return true;
}

static bool save_flames(struct saving *saving, json_t *subject, enum view_measure measure, enum grouping by,
                        size_t frame_choices, struct error *error)
{
    for (size_t index = 0; index < 2 * frame_choices; index++)
        if (!save(saving, subject,
                  json_pack("{ss ss ss ss ss}", "parts", "flame", "measure", view_measure_names[measure], "by",
                            grouping_names[by], "frames", frame_choice_names[index / 2], "inverted",
                            index % 2 ? "1" : ""),
                  error))
            return false;
    return true;
}

/* Growth is judged row by row, so only the flame graph of leaks differs from one grouping to the next. */
static bool save_measure(struct saving *saving, json_t *subject, enum view_measure measure, enum detail detail,
                         struct error *error)
{
    static const enum grouping groupings[] = {BY_SITE, BY_PYTHON, BY_MODULE};
    bool has_python = saving->session.report->analysis->stacks.has_python;
    size_t frame_choices = has_python && detail == DETAIL_FULL ? FRAME_CHOICES : 1;

    for (size_t index = 0; index < (detail == DETAIL_FULL ? ARRAY_LENGTH(groupings) : 1); index++) {
        enum grouping by = groupings[index];

        if (by == BY_PYTHON && !has_python)
            continue;
        if ((by == BY_SITE || measure == VIEW_LEAKED) &&
            !save_flames(saving, subject, measure, by, frame_choices, error))
            return false;
        if (!save(saving, subject,
                  json_pack("{ss ss ss}", "parts", "sites", "measure", view_measure_names[measure], "by",
                            grouping_names[by]),
                  error))
            return false;
    }
    return true;
}

/* Either end may be NULL. */
static bool save_window(struct saving *saving, struct subject subject, const char *from, const char *to,
                        struct error *error)
{
    AUTO_FREE char *id = text_format("%u", subject.process->row.id);
    json_auto_t *parameters =
        json_pack("{ss ss ss ss}", "process", id, "heap", subject.heap, "from", from ? from : "", "to", to ? to : "");
    AUTO_FREE char *key = parameters ? json_dumps(parameters, JSON_COMPACT) : NULL;

    if (!key || json_object_get(saving->subjects, key))
        return true;
    saving->is_full |= saving->size >= ANSWERS_BUDGET;
    if (saving->is_full)
        return true;
    json_object_set_new(saving->subjects, key, json_true());
    for (enum view_measure measure = 0; measure < VIEW_MEASURES; measure++)
        if (!save_measure(saving, parameters, measure, subject.detail, error))
            return false;
    bool needs_doctor = !json_object_get(saving->subjects, id);
    json_object_set_new(saving->subjects, id, json_true());
    return save(saving, parameters,
                json_pack("{ss+}", "parts", "timeline,histograms,rss,errors", needs_doctor ? ",doctor" : ""), error);
}

/* The window that the command line gives, and the whole run. */
static bool save_main_windows(struct saving *saving, struct subject subject, struct error *error)
{
    const struct options *options = saving->session.report->options;

    return save_window(saving, subject, options->from, options->to, error) &&
           save_window(saving, subject, NULL, NULL, error);
}

static bool save_span(struct saving *saving, struct subject subject, struct span span, struct error *error)
{
    AUTO_FREE char *from = text_format("%jdms", (intmax_t)span.start_ms);
    AUTO_FREE char *to = text_format("%jdms", (intmax_t)span.end_ms);

    return span.start_ms >= span.end_ms || save_window(saving, subject, from, to, error);
}

/* Start-up, the time after it, and from each mark to the next. */
static bool save_phases(struct saving *saving, struct subject subject, struct error *error)
{
    struct recording *recording = saving->session.report->recording;
    const struct process *process = subject.process;
    const struct mark_row *previous = NULL;
    size_t spans = 0;
    struct span steady;

    if (!history_find_steady_state(&steady, saving->session.report->analysis, process, error) ||
        !save_span(saving, subject, steady, error) ||
        !save_span(saving, subject, (struct span){process->row.started_ms, steady.start_ms}, error))
        return false;
    VECTOR_EACH (mark, &recording->marks) {
        if (!timeline_has_mark(recording, process, mark))
            continue;
        if (previous && spans++ < MAX_SAVED_MARKS &&
            !save_span(saving, subject, (struct span){previous->ms, mark->ms}, error))
            return false;
        previous = mark;
    }
    return true;
}

/* Of each process, either its first heap, or the others that were used. */
static bool save_heaps(struct saving *saving, bool first_ones, struct error *error)
{
    const struct session *session = &saving->session;

    VECTOR_EACH (process, &session->report->recording->processes) {
        const struct heap_row *first = overview_find_heap(session, process);

        VECTOR_EACH (heap, &process->heaps) {
            bool is_wanted = first_ones
                                 ? heap == first
                                 : first && heap != first && heap->allocs && filter_has_heap(&session->filter, heap);

            if (is_wanted &&
                !save_window(saving, (struct subject){process, heap->name, DETAIL_PLAIN}, NULL, NULL, error))
                return false;
        }
    }
    return true;
}

static const char *find_text(const json_t *view, const char *key)
{
    return json_string_value(json_object_get(view, key));
}

/* `view` is where the page opens, or where a finding leads. */
static struct subject find_subject(const struct saving *saving, const json_t *view)
{
    uint64_t id = strtoull(find_text(view, "process"), NULL, 0);

    return (struct subject){recording_find_process(saving->session.report->recording, id), find_text(view, "heap"),
                            DETAIL_FULL};
}

static bool save_findings(struct saving *saving, bool with_phases, struct error *error)
{
    const json_t *findings = json_object_get(saving->verdicts, "findings");

    for (size_t index = 0; index < json_array_size(findings); index++) {
        const json_t *view = json_object_get(json_array_get(findings, index), "view");
        struct subject subject = find_subject(saving, view);

        if (!save_window(saving, subject, find_text(view, "from"), find_text(view, "to"), error) ||
            !save_main_windows(saving, subject, error) || (with_phases && !save_phases(saving, subject, error)))
            return false;
    }
    return true;
}

static bool save_all(struct saving *saving, struct error *error)
{
    if (!save(saving, NULL, json_pack("{ss}", "parts", "overview,verdicts"), error))
        return false;
    const json_t *start = json_object_get(saving->verdicts, "start");
    if (json_is_null(start))
        return true;
    struct subject first = find_subject(saving, start);
    return save_main_windows(saving, first, error) && save_findings(saving, false, error) &&
           save_phases(saving, first, error) && save_heaps(saving, true, error) && save_findings(saving, true, error) &&
           save_heaps(saving, false, error);
}

bool html_write(struct export_job *job, FILE *out, struct error *error)
{
    CLEANUP(saving_deinit)
    struct saving saving = {.session.report = &job->report, .answers = json_array(), .subjects = json_object()};

    session_reuse_freed_memory();
    session_prepare(&saving.session);
    if (!save_all(&saving, error))
        return false;
    if (saving.is_full)
        export_note(job, "some processes, heaps or windows are left out, to keep the file small; --pid, --heap, --from "
                         "and --to choose one");
    AUTO_FREE char *data = pack(json_incref(saving.answers));
    fprintf(out, "%s<script id=\"saved\" type=\"text/plain\">%s</script>\n", page_html(), data);
    return true;
}
