/* The page as one file. It carries the replies that the server would give, the most wanted first, for as long as they
 * fit. Each is compressed by itself, so that the page unpacks only what it shows. */
#include <limits.h>
#include <zlib.h>

#include "analysis/growth/history_loader.h"
#include "viewer/server/parts/parts.h"
#include "viewer/server/replies.h"
#include "viewer/viewer.h"

enum { REPLIES_BUDGET = 3 << 20, MAX_SAVED_MARKS = 8 };

/* One heap of one process. */
struct subject {
    const struct process *process;
    const char *heap;
    bool is_detailed; /* it also gets Python and native frames apart, and rows by Python line and by module */
};

struct saver {
    struct session session;
    struct json replies;
    struct interner
        saved; /* a text for each window that has been saved, and for the parts that several windows share */
    size_t size;
    bool is_full;
};

static void saver_deinit(struct saver *saver)
{
    session_deinit(&saver->session);
    buffer_deinit(&saver->replies.buffer);
    interner_deinit(&saver->saved);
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

/* Compresses the text. The result is Base64, which has no character that could end the HTML element around it. */
static char *pack(const char *text)
{
    uLongf size = compressBound(strlen(text));
    AUTO_FREE uint8_t *bytes = memory_allocate(size, 1);

    return encode_base64(bytes, compress(bytes, &size, (const Bytef *)text, strlen(text)) == Z_OK ? size : 0);
}

/* Saves each of the parts, which have commas between them, along with the request that it answers. */
static bool save(struct saver *saver, struct request request, const char *parts, struct error *error)
{
    struct json *json = &saver->replies;
    AUTO_FREE char *names = text_copy(parts);

    request.values[PARAM_PARTS] = parts;
    for (char *rest = names; rest;) {
        const char *part = strsep(&rest, ",");
        AUTO_FREE char *reply = reply_make_part(&saver->session, part, &request, error);

        if (!reply)
            return false;
        AUTO_FREE char *data = pack(reply);
        JSON_OBJECT (json, NULL) {
            json_put_text(json, "part", part);
            JSON_OBJECT (json, "state")
                for (enum parameter parameter = 0; parameter < PARAMS; parameter++)
                    if (request.values[parameter])
                        json_put_text(json, parameter_names[parameter], request.values[parameter]);
            json_put_text(json, "data", data);
        }
        saver->size += strlen(data);
    }
    return true;
}

static bool save_flames(struct saver *saver, struct request request, size_t frame_choices, struct error *error)
{
    for (size_t index = 0; index < 2 * frame_choices; index++) {
        request.values[PARAM_FRAMES] = frame_choice_names[index / 2];
        request.values[PARAM_INVERTED] = index % 2 ? "1" : "";
        if (!save(saver, request, "flame", error))
            return false;
    }
    return true;
}

/* Only the flame graph of leaks is saved for each grouping. It differs between them, since growth is judged by row. */
static bool save_measure(struct saver *saver, struct request request, enum view_measure measure, bool is_detailed,
                         struct error *error)
{
    static const enum grouping groupings[] = {BY_SITE, BY_PYTHON, BY_MODULE};
    bool has_python = saver->session.report->analysis->stacks.has_python;
    size_t frame_choices = has_python && is_detailed ? FRAME_CHOICES : 1;

    request.values[PARAM_MEASURE] = view_measure_names[measure];
    for (size_t index = 0; index < (is_detailed ? ARRAY_LENGTH(groupings) : 1); index++) {
        enum grouping by = groupings[index];

        if (by == BY_PYTHON && !has_python)
            continue;
        request.values[PARAM_BY] = grouping_names[by];
        if ((by == BY_SITE || measure == VIEW_LEAKED) && !save_flames(saver, request, frame_choices, error))
            return false;
        if (!save(saver, request, "sites", error))
            return false;
    }
    return true;
}

/* Either end may be NULL or empty. */
static bool save_window(struct saver *saver, struct subject subject, const char *from, const char *to,
                        struct error *error)
{
    AUTO_FREE char *id = text_format("%u", subject.process->row.id);
    struct request request = {{[PARAM_PROCESS] = id,
                               [PARAM_HEAP] = subject.heap,
                               [PARAM_FROM] = from ? from : "",
                               [PARAM_TO] = to ? to : ""}};
    AUTO_FREE char *key =
        text_format("%s\n%s\n%s\n%s", id, subject.heap, request.values[PARAM_FROM], request.values[PARAM_TO]);

    if (!interner_add_new(&saver->saved, key))
        return true;
    saver->is_full = saver->size >= REPLIES_BUDGET;
    if (saver->is_full)
        return true;
    for (enum view_measure measure = 0; measure < VIEW_MEASURES; measure++)
        if (!save_measure(saver, request, measure, subject.is_detailed, error))
            return false;
    /* Holders and objects are the same for every heap. */
    AUTO_FREE char *span_key = text_format("%s\n%s\n%s", id, request.values[PARAM_FROM], request.values[PARAM_TO]);
    if (interner_add_new(&saver->saved, span_key) && !save(saver, request, "holders,objects", error))
        return false;
    bool needs_doctor = interner_add_new(&saver->saved, id);
    return save(saver, request,
                needs_doctor ? "timeline,histograms,rss,errors,doctor" : "timeline,histograms,rss,errors", error);
}

/* Saves the window that the command line gives, and the whole run. */
static bool save_main_windows(struct saver *saver, struct subject subject, struct error *error)
{
    const struct options *options = saver->session.report->options;

    return save_window(saver, subject, options->from, options->to, error) &&
           save_window(saver, subject, NULL, NULL, error);
}

static bool save_span(struct saver *saver, struct subject subject, struct span span, struct error *error)
{
    AUTO_FREE char *from = text_format("%jdms", (intmax_t)span.start_ms);
    AUTO_FREE char *to = text_format("%jdms", (intmax_t)span.end_ms);

    return span.start_ms >= span.end_ms || save_window(saver, subject, from, to, error);
}

/* Saves the windows of start-up, of the time after it, and from each mark to the next. */
static bool save_phases(struct saver *saver, struct subject subject, struct error *error)
{
    struct recording *recording = saver->session.report->recording;
    const struct process *process = subject.process;
    const struct mark_row *previous = NULL;
    size_t spans = 0;
    struct span steady;

    if (!history_find_steady_state(&steady, saver->session.report->analysis, process, error) ||
        !save_span(saver, subject, steady, error) ||
        !save_span(saver, subject, (struct span){process->row.started_ms, steady.start_ms}, error))
        return false;
    VECTOR_EACH (mark, &recording->marks) {
        if (!selection_has_mark(recording, process, mark))
            continue;
        if (previous && spans++ < MAX_SAVED_MARKS &&
            !save_span(saver, subject, (struct span){previous->ms, mark->ms}, error))
            return false;
        previous = mark;
    }
    return true;
}

/* Saves each process's first heap if `first_ones`, and otherwise its other heaps that were used. */
static bool save_heaps(struct saver *saver, bool first_ones, struct error *error)
{
    const struct session *session = &saver->session;

    VECTOR_EACH (process, &session->report->recording->processes) {
        const struct heap_row *first = selection_first_heap(&session->filter, process);

        VECTOR_EACH (heap, &process->heaps) {
            bool is_wanted = first_ones
                                 ? heap == first
                                 : first && heap != first && heap->allocs && filter_has_heap(&session->filter, heap);

            if (is_wanted && !save_window(saver, (struct subject){process, heap->name, false}, NULL, NULL, error))
                return false;
        }
    }
    return true;
}

static bool save_findings(struct saver *saver, bool with_phases, struct error *error)
{
    VECTOR_EACH (finding, &saver->session.report->findings.list) {
        struct page_link link = page_link_to_finding(&saver->session, finding);
        struct subject subject = {link.process, link.heap, true};

        if (!save_window(saver, subject, link.from.text, link.to.text, error) ||
            !save_main_windows(saver, subject, error) || (with_phases && !save_phases(saver, subject, error)))
            return false;
    }
    return true;
}

static bool save_all(struct saver *saver, struct error *error)
{
    if (!save(saver, (struct request){0}, "overview,verdicts", error))
        return false;
    struct page_link start = page_link_to_start(&saver->session);
    struct subject first = {start.process, start.heap, true};
    if (!start.process)
        return true;
    return save_main_windows(saver, first, error) && save_findings(saver, false, error) &&
           save_phases(saver, first, error) && save_heaps(saver, true, error) && save_findings(saver, true, error) &&
           save_heaps(saver, false, error);
}

bool saved_page_write(struct report *report, FILE *out, bool *is_partial, struct error *error)
{
    CLEANUP(saver_deinit) struct saver saver = {.session.report = report, .replies.style = JSON_PRINTABLE};

    session_reuse_freed_memory();
    session_prepare(&saver.session);
    JSON_ARRAY (&saver.replies, NULL)
        if (!save_all(&saver, error))
            return false;
    *is_partial = saver.is_full;
    AUTO_FREE char *replies = json_take_text(&saver.replies);
    AUTO_FREE char *data = pack(replies);
    fprintf(out, "%s<script id=\"saved\" type=\"text/plain\">%s</script>\n", page_html(), data);
    return true;
}
