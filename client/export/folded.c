/* Folded stacks, for flame graphs: on each line the frames, outermost first and joined by semicolons, and a number. */
#include <inttypes.h>

#include "client/export/profile.h"

/* A name that ended in a space and a number would be read as the first figure of a differential graph. */
static char *escape(const char *name)
{
    const char *last_word = strrchr(name, ' ');

    return text_escape(name, last_word && !last_word[strspn(last_word, " .0123456789")] ? "; " : ";");
}

static void put_roots(const struct export_job *job, FILE *out, const struct process *process)
{
    const char *caveat = export_caveat(job);

    if (caveat)
        fprintf(out, "[%s];", caveat);
    if (report_has_several_processes(&job->report)) {
        AUTO_FREE char *description = export_describe_process(process);
        AUTO_FREE char *escaped = text_escape(description, ";");

        fprintf(out, "%s;", escaped);
    }
}

bool folded_write(struct export_job *job, FILE *out, struct error *error)
{
    CLEANUP(call_tree_deinit) struct call_tree tree = {.analysis = job->report.analysis, .by_name = true};
    CLEANUP(profile_deinit)
    struct profile profile = {.tree = &tree, .heap = profile_choose_heap(job), .measures = 1U << job->measure};
    AUTO_FREE_VECTOR location_vector locations = {0};

    if (!profile_gather(&profile, job, error))
        return false;
    recording_disconnect(job->report.recording);
    AUTO_FREE char **names = memory_allocate(tree.locations.count, sizeof *names);
    VECTOR_EACH (sample, &profile.samples) {
        if (!sample->values[job->measure])
            continue;
        put_roots(job, out, sample->process);
        call_tree_list(&tree, sample->call, &locations);
        for (size_t left = locations.count; left > 0; left--) {
            uint32_t location = locations.items[left - 1];

            if (!names[location]) {
                AUTO_FREE char *name = call_tree_name(&tree, location);

                names[location] = escape(name);
            }
            fputs(names[location], out);
            putc(left > 1 ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", sample->values[job->measure]);
    }
    for (size_t location = 0; location < tree.locations.count; location++)
        free(names[location]);
    if (!profile.totals[job->measure])
        export_note(job, "there are no stacks, since '%s' comes to 0 in %s; --measure chooses another",
                    measure_names[job->measure], profile.heap);
    return true;
}
