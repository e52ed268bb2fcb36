/* The page as one file. It carries the answers that the server would give, the most wanted first, for as long as they
 * fit. Each is compressed by itself, so that the page unpacks only what it shows. */
#include <zlib.h>

#include "analysis/steady.h"
#include "base/text.h"
#include "client/export/job.h"
#include "viewer/answers.h"
#include "viewer/page.h"

enum { ANSWERS_BUDGET = 3 << 20, MAX_SAVED_MARKS = 8 };

struct saving {
    struct session session;
    json_t *answers;
    json_t *start; /* where the verdicts say that the page opens */
    size_t size;
    size_t subjects;
    bool is_full;
};

static void saving_deinit(struct saving *saving)
{
    session_deinit(&saving->session);
    json_decref(saving->answers);
    json_decref(saving->start);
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
            saving->start = json_incref(json_object_get(answer, "start"));
        AUTO_FREE char *data = pack(json_incref(answer));
        json_array_append_new(saving->answers,
                              json_pack("{ss sO ss}", "part", part, "state", parameters, "data", data));
        saving->size += strlen(data);
    }
    return true;
}

static bool save_measure(struct saving *saving, json_t *subject, const char *measure, bool is_whole,
                         struct error *error)
{
    static const enum grouping groupings[] = {BY_SITE, BY_PYTHON, BY_MODULE};
    bool has_python = saving->session.report->analysis->stacks.has_python;
    size_t frame_choices = has_python && is_whole ? FRAME_CHOICES : 1;

    for (size_t index = 0; index < 2 * frame_choices; index++)
        if (!save(saving, subject,
                  json_pack("{ss ss ss ss}", "parts", "flame", "measure", measure, "frames",
                            frame_choice_names[index / 2], "inverted", index % 2 ? "1" : ""),
                  error))
            return false;
    for (size_t index = 0; index < (is_whole ? ARRAY_LENGTH(groupings) : 1); index++)
        if ((groupings[index] != BY_PYTHON || has_python) &&
            !save(saving, subject,
                  json_pack("{ss ss ss}", "parts", "sites", "measure", measure, "by", grouping_names[groupings[index]]),
                  error))
            return false;
    return true;
}

/* One heap of one process in one window. The first gets every choice of frames and rows. */
static bool save_subject(struct saving *saving, const struct process *process, const char *heap, const char *from,
                         const char *to, struct error *error)
{
    AUTO_FREE char *id = text_format("%u", process->row.id);
    json_auto_t *subject =
        json_pack("{ss ss ss ss}", "process", id, "heap", heap, "from", from ? from : "", "to", to ? to : "");
    bool is_first = !saving->subjects++;
    bool is_main = !from && !to && heap == overview_find_heap(&saving->session, process)->name;

    if ((saving->is_full |= saving->size >= ANSWERS_BUDGET) || !subject)
        return true;
    for (enum view_measure measure = 0; measure < VIEW_MEASURES; measure++)
        if (!save_measure(saving, subject, view_measure_names[measure], is_first, error))
            return false;
    return save(saving, subject,
                json_pack("{ss+}", "parts", "timeline,histograms,rss,errors", is_first || is_main ? ",doctor" : ""),
                error);
}

static bool save_span(struct saving *saving, const struct process *process, const char *heap, struct span span,
                      struct error *error)
{
    AUTO_FREE char *from = text_format("%jdms", (intmax_t)span.start_ms);
    AUTO_FREE char *to = text_format("%jdms", (intmax_t)span.end_ms);

    return span.start_ms >= span.end_ms || save_subject(saving, process, heap, from, to, error);
}

/* Start-up, the steady state, and from each mark to the next. */
static bool save_windows(struct saving *saving, const struct process *process, const char *heap, struct error *error)
{
    struct recording *recording = saving->session.report->recording;
    const struct mark_row *previous = NULL;
    size_t spans = 0;
    struct span steady;

    if (!steady_find(&steady, saving->session.report->analysis, process, error) ||
        !save_span(saving, process, heap, steady, error) ||
        !save_span(saving, process, heap, (struct span){process->row.started_ms, steady.start_ms}, error))
        return false;
    VECTOR_EACH (mark, &recording->marks) {
        if (!timeline_has_mark(recording, process, mark))
            continue;
        if (previous && spans++ < MAX_SAVED_MARKS &&
            !save_span(saving, process, heap, (struct span){previous->ms, mark->ms}, error))
            return false;
        previous = mark;
    }
    return true;
}

/* Of each process, either its first heap, or the others that were used. */
static bool save_heaps(struct saving *saving, const struct heap_row *saved, bool first_ones, struct error *error)
{
    const struct session *session = &saving->session;

    VECTOR_EACH (process, &session->report->recording->processes) {
        const struct heap_row *first = overview_find_heap(session, process);

        VECTOR_EACH (heap, &process->heaps) {
            bool is_wanted = first_ones
                                 ? heap == first
                                 : first && heap != first && heap->allocs && filter_has_heap(&session->filter, heap);

            if (is_wanted && heap != saved && !save_subject(saving, process, heap->name, NULL, NULL, error))
                return false;
        }
    }
    return true;
}

static bool save_all(struct saving *saving, struct error *error)
{
    const struct report *report = saving->session.report;
    const char *from = report->options->from;
    const char *to = report->options->to;

    if (!save(saving, NULL, json_pack("{ss}", "parts", "overview,verdicts"), error))
        return false;
    if (json_is_null(saving->start))
        return true;
    const struct process *process =
        &report->recording->processes.items[json_integer_value(json_object_get(saving->start, "process")) - 1];
    const struct heap_row *heap = overview_find_heap(&saving->session, process);
    VECTOR_EACH (other, &process->heaps)
        heap = strcmp(other->name, json_string_value(json_object_get(saving->start, "heap"))) == 0 ? other : heap;
    return save_subject(saving, process, heap->name, from, to, error) &&
           ((!from && !to) || save_subject(saving, process, heap->name, NULL, NULL, error)) &&
           save_heaps(saving, heap, true, error) && save_windows(saving, process, heap->name, error) &&
           save_heaps(saving, heap, false, error);
}

bool html_write(struct export_job *job, FILE *out, struct error *error)
{
    CLEANUP(saving_deinit) struct saving saving = {.session.report = &job->report, .answers = json_array()};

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
