#include "viewer/server/session.h"

#include <limits.h>
#include <malloc.h>

void session_reuse_freed_memory(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
}

void session_prepare(struct session *session)
{
    struct analysis *analysis = session->report->analysis;

    if (!session->path)
        session->path = text_copy(analysis->recording->path);
    analysis->changes.is_enabled = true;
    analysis->filter.windowed = false;
    session->filter = analysis->filter;
    session->functions = (struct call_tree){.analysis = analysis, .by_name = true};
    session->call_by_stack = memory_allocate(analysis->stacks.nodes.count, sizeof(uint32_t));
    session->lines = (struct call_tree){.analysis = analysis};
    for (enum frame_choice choice = 0; choice < FRAME_CHOICES; choice++)
        session->flame_trees[choice] = (struct flame_tree){.source = &session->functions, .choice = choice};
    session->is_prepared = true;
    session->load_count++;
}

static void forget(struct session *session)
{
    if (!session->is_prepared)
        return;
    measurement_deinit(&session->measurement);
    for (size_t choice = 0; choice < FRAME_CHOICES; choice++)
        flame_tree_deinit(&session->flame_trees[choice]);
    call_tree_deinit(&session->functions);
    free(session->call_by_stack);
    call_tree_deinit(&session->lines);
    session->is_prepared = false;
}

bool session_connect(struct session *session, struct error *error)
{
    struct report *report = session->report;
    CLEANUP(cleanup_recording) struct recording *fresh = recording_open(session->path, error);

    if (!fresh)
        return false;
    if (session->is_prepared && recording_reconnect(report->recording, fresh))
        return true;
    recording_disconnect(fresh);
    forget(session);
    report_deinit(report);
    *report = (struct report){.options = report->options};
    if (!report_analyse_file(report, session->path, error))
        return false;
    session_prepare(session);
    return true;
}

void session_disconnect(struct session *session)
{
    if (session->report->recording)
        recording_disconnect(session->report->recording);
}

void session_deinit(struct session *session)
{
    forget(session);
    free(session->path);
}
