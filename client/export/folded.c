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
    if (report_has_several_processes(job->report)) {
        AUTO_FREE char *description = export_describe_process(process);
        AUTO_FREE char *escaped = text_escape(description, ";");

        fprintf(out, "%s;", escaped);
    }
}

bool folded_write(struct export_job *job, FILE *out, struct error *error)
{
    CLEANUP(profile_deinit) struct profile profile = {1U << job->measure, .tree.by_name = true};

    if (!profile_gather(&profile, job, error))
        return false;
    AUTO_FREE char **names = memory_allocate(profile.tree.locations.count, sizeof *names);
    VECTOR_EACH (sample, &profile.samples) {
        if (!sample->values[job->measure])
            continue;
        put_roots(job, out, sample->process);
        call_tree_list(&profile.tree, sample->call, &profile.locations);
        for (size_t left = profile.locations.count; left > 0; left--) {
            uint32_t location = profile.locations.items[left - 1];

            if (!names[location]) {
                AUTO_FREE char *name = call_tree_name(&profile.tree, location);

                names[location] = escape(name);
            }
            fputs(names[location], out);
            putc(left > 1 ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", sample->values[job->measure]);
    }
    for (size_t location = 0; location < profile.tree.locations.count; location++)
        free(names[location]);
    if (!profile.totals[job->measure])
        export_note(job, "there are no stacks, since '%s' comes to 0 in %s; --measure chooses another",
                    measure_names[job->measure], profile.heap);
    return true;
}
