#include "viewer/server/answers.h"

#include "base/text.h"
#include "viewer/server/values.h"

struct part {
    const char *name;
    answerer *answer;
    bool is_of_process; /* otherwise it is about all of them, from start to end */
};

static const struct part parts[] = {
    {"overview", answer_overview, false},
    {"verdicts", answer_verdicts, false},
    {"timeline", answer_timeline, true},
    {"histograms", answer_histograms, true},
    {"rss", answer_rss, true},
    {"flame", answer_flame, true},
    {"sites", answer_sites, true},
    {"errors", answer_errors, true},
    {"doctor", answer_doctor, true},
};

/* A question about dropped events adds warnings to the recording. They are moved to its answer, as `lacks`, since they
 * are not true of the next. */
static json_t *answer_alone(struct session *session, const struct part *part, const struct query *query,
                            struct error *error)
{
    struct analysis *analysis = session->report->analysis;
    struct recording *recording = analysis->recording;
    size_t warnings = recording->warnings.count;
    bool complete = recording->complete;
    AUTO_FREE char *lacks = NULL;

    recording->on_warning = NULL;
    analysis->filter = query->filter;
    json_t *answer = part->answer(session, query, error);
    analysis->filter = session->filter;
    for (size_t index = warnings; index < recording->warnings.count; index++)
        text_append(&lacks, "; ", "%s", recording->warnings.items[index].message);
    if (answer && lacks)
        json_object_set_new(answer, "lacks", value_of_text(lacks));
    recording->warnings.count = warnings;
    recording->complete = complete;
    return answer;
}

static json_t *answer_part(struct session *session, const char *name, const json_t *parameters, struct error *error)
{
    struct analysis *analysis = session->report->analysis;
    const struct part *part = parts;
    struct query query;

    while (strcmp(part->name, name) != 0) {
        if (++part == parts + ARRAY_LENGTH(parts)) {
            error_set(error, "there is no part called '%s'; load the page again", name);
            return NULL;
        }
    }
    if (!query_parse(&query, part->is_of_process ? parameters : NULL, analysis->recording, &session->filter, error))
        return NULL;
    if (part->is_of_process && !query.process) {
        error_set(error, "the part '%s' is about one process; choose one from the list", name);
        return NULL;
    }
    return answer_alone(session, part, &query, error);
}

json_t *answers_gather(struct session *session, const json_t *parameters)
{
    AUTO_FREE char *names = text_copy(json_string_value(json_object_get(parameters, "parts")));
    json_t *answers = json_object();
    struct error error;

    for (char *rest = names, *name; (name = strsep(&rest, ","));) {
        json_t *answer = answer_part(session, name, parameters, &error);

        json_object_set_new(answers, name, answer ? answer : value_of_error(&error));
    }
    return answers;
}

char *answers_encode(json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);

    json_decref(value);
    return text ? text : text_copy("{\"error\":\"memtrack has run out of memory; close other programs\"}");
}
