/* The page's data. It is asked for by part; page/types.js describes each. */
#pragma once

#include "viewer/server/session.h"

/* Answers the parts that the parameter `parts` names, joined by commas, as the members of one object. A part that
 * fails is an object with only `error`. The session is connected. */
json_t *answers_gather(struct session *session, const json_t *parameters);
/* Takes the value. The caller frees the text. */
char *answers_encode(json_t *value);

/* Each part's function gets an analysis that has the query's filter, and returns NULL after a failure. */
typedef json_t *answerer(struct session *session, const struct query *query, struct error *error);

answerer answer_overview;
answerer answer_verdicts;
answerer answer_timeline;
answerer answer_histograms;
answerer answer_rss;
answerer answer_flame;
answerer answer_sites;
answerer answer_errors;
answerer answer_doctor;

/* The heap of a process that the page shows first, or NULL if the command line leaves the process out. */
const struct heap_row *overview_find_heap(const struct session *session, const struct process *process);
/* Each rank of a job makes its own marks, and the page shows a process those of its rank and host. */
bool timeline_has_mark(const struct recording *recording, const struct process *process, const struct mark_row *mark);
