#include "viewer/server/replies.h"

#include "base/lines.h"
#include "base/text.h"
#include "viewer/server/parts/parts.h"

EMBED_TEXT(bundled_page, "viewer/bundle.html");

const char *page_html(void)
{
    return bundled_page;
}

static const struct part {
    const char *name;
    part_writer *write;
    bool is_of_process; /* otherwise the part is about all processes, from start to end */
} parts[] = {
    {"overview", part_write_overview, false},
    {"verdicts", part_write_verdicts, false},
    {"timeline", part_write_timeline, true},
    {"holders", part_write_holders, true},
    {"objects", part_write_objects, true},
    {"histograms", part_write_histograms, true},
    {"rss", part_write_rss, true},
    {"flame", part_write_flame, true},
    {"sites", part_write_sites, true},
    {"errors", part_write_errors, true},
    {"doctor", part_write_doctor, true},
};

/* A query that reaches dropped events adds warnings to the recording. They are moved to this reply's member `lacks`,
 * since they do not apply to the next request. */
static char *run_part(struct session *session, const struct part *part, const struct query *query, struct error *error)
{
    struct analysis *analysis = session->report->analysis;
    struct recording *recording = analysis->recording;
    size_t warnings = recording->warnings.count;
    bool complete = recording->complete;
    struct json json = {.style = JSON_PRINTABLE};
    AUTO_FREE char *lacks = NULL;

    recording->on_warning = NULL;
    analysis->filter = query->filter;
    json_open(&json, NULL, '{');
    bool written = part->write(&json, session, query, error);
    analysis->filter = session->filter;
    for (size_t index = warnings; index < recording->warnings.count; index++)
        text_append(&lacks, "; ", "%s", recording->warnings.items[index].message);
    recording->warnings.count = warnings;
    recording->complete = complete;
    if (!written) {
        buffer_deinit(&json.buffer);
        return NULL;
    }
    if (lacks)
        json_put_text(&json, "lacks", lacks);
    json_close(&json, '}');
    return json_take_text(&json);
}

char *reply_make_part(struct session *session, const char *name, const struct request *request, struct error *error)
{
    static const struct request everything = {0};
    struct query query;

    for (const struct part *part = parts; part < parts + ARRAY_LENGTH(parts); part++) {
        if (strcmp(part->name, name) != 0)
            continue;
        if (!query_parse(&query, part->is_of_process ? request : &everything, session->report->recording,
                         &session->filter, error))
            return NULL;
        if (!part->is_of_process || query.process)
            return run_part(session, part, &query, error);
        error_set(error, "the part '%s' is about one process; choose one from the list", name);
        return NULL;
    }
    error_set(error, "there is no part called '%s'; load the page again", name);
    return NULL;
}

char *reply_make(struct session *session, const struct request *request)
{
    AUTO_FREE char *names = text_copy(request->values[PARAM_PARTS]);
    struct json json = {.style = JSON_PRINTABLE};
    struct error error;

    JSON_OBJECT (&json, NULL) {
        for (char *rest = names; rest;) {
            const char *name = strsep(&rest, ",");
            AUTO_FREE char *reply = reply_make_part(session, name, request, &error);

            if (!reply)
                reply = reply_make_error(&error);
            json_put_encoded(&json, name, reply);
        }
    }
    return json_take_text(&json);
}

char *reply_make_error(const struct error *error)
{
    struct json json = {.style = JSON_PRINTABLE};

    JSON_OBJECT (&json, NULL)
        json_put_text(&json, "error", error->message);
    return json_take_text(&json);
}
