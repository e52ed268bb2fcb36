/* speedscope's own JSON: a table of frames, and for each measure a profile whose samples are stacks. */
#include "config.h"

#include <inttypes.h>

#include "client/export/profile.h"

static const char *const titles[MEASURES] = {
    [MEASURE_LIVE] = "live bytes",        [MEASURE_ALLOCATED] = "allocated bytes", [MEASURE_PEAK] = "bytes at the peak",
    [MEASURE_CALLS] = "allocation calls", [MEASURE_LEAKED] = "leaked bytes",
};

/* The table starts with one frame for each process, and goes on with the places that some sample has. */
struct writer {
    struct export_job *job;
    FILE *out;
    struct call_tree tree;
    struct profile profile;
    struct place_list places;
    struct place_list used_places;
    struct map number_by_place; /* from 1 */
};

static void writer_deinit(struct writer *writer)
{
    profile_deinit(&writer->profile);
    call_tree_deinit(&writer->tree);
    place_list_deinit(&writer->places);
    place_list_deinit(&writer->used_places);
    map_deinit(&writer->number_by_place);
}

static size_t find_frame(struct writer *writer, uint32_t place)
{
    if (!map_get(&writer->number_by_place, place)) {
        *VECTOR_ADD(&writer->used_places) = place;
        map_put(&writer->number_by_place, place, (uint32_t)writer->used_places.count);
    }
    return writer->job->report.recording->processes.count + map_get(&writer->number_by_place, place) - 1;
}

static void put_samples(struct writer *writer, enum measure measure)
{
    bool has_roots = report_has_several_processes(&writer->job->report);
    const char *separator = "";

    VECTOR_EACH (sample, &writer->profile.samples) {
        if (!sample->values[measure])
            continue;
        fprintf(writer->out, "%s\n[", separator);
        separator = ",";
        if (has_roots)
            fprintf(writer->out, "%" PRIu32 ",", sample->process->row.id - 1);
        for (call_tree_list(&writer->tree, sample->call, &writer->places); writer->places.count--;)
            fprintf(writer->out, "%zu%c", find_frame(writer, writer->places.items[writer->places.count]),
                    writer->places.count ? ',' : ']');
    }
}

static void put_profile(struct writer *writer, enum measure measure)
{
    const char *caveat = export_caveat(writer->job);
    AUTO_FREE char *name = caveat ? text_format("%s: %s (%s)", writer->profile.heap, titles[measure], caveat)
                                  : text_format("%s: %s", writer->profile.heap, titles[measure]);
    const char *separator = "";

    fputs("\n{\"type\":\"sampled\",\"name\":", writer->out);
    export_put_json(writer->out, name);
    fprintf(writer->out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":%" PRIu64 ",\"samples\":[",
            measure == MEASURE_CALLS ? "none" : "bytes", writer->profile.totals[measure]);
    put_samples(writer, measure);
    fputs("],\n\"weights\":[", writer->out);
    VECTOR_EACH (sample, &writer->profile.samples) {
        if (sample->values[measure]) {
            fprintf(writer->out, "%s%" PRIu64, separator, sample->values[measure]);
            separator = ",";
        }
    }
    fputs("]}", writer->out);
}

static void put_frame(FILE *out, bool is_first, const char *name, const struct frame *frame)
{
    const char *file = frame->python ? frame->file : frame->module_path;

    fputs(is_first ? "\n{\"name\":" : ",\n{\"name\":", out);
    export_put_json(out, name);
    if (file) {
        fputs(",\"file\":", out);
        export_put_json(out, file);
    }
    if (frame->python && frame->line)
        fprintf(out, ",\"line\":%" PRIu32, frame->line);
    putc('}', out);
}

static void put_frames(struct writer *writer)
{
    VECTOR_EACH (process, &writer->job->report.recording->processes) {
        AUTO_FREE char *name = export_describe_process(process);

        put_frame(writer->out, process->row.id == 1, name, &(struct frame){0});
    }
    VECTOR_EACH (place, &writer->used_places) {
        AUTO_FREE char *name = call_tree_name(&writer->tree, *place);
        struct frame frame = call_tree_frame(&writer->tree, *place);

        put_frame(writer->out, false, name, &frame);
    }
}

bool speedscope_write(struct export_job *job, FILE *out, struct error *error)
{
    CLEANUP(writer_deinit)
    struct writer writer = {
        job,
        out,
        .tree = {.analysis = job->report.analysis, .by_name = true},
        .profile = {.tree = &writer.tree, .heap = profile_choose_heap(job), .measures = EVERY_MEASURE},
    };

    if (!profile_gather(&writer.profile, job, error))
        return false;
    recording_disconnect(job->report.recording);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"memtrack@" PACKAGE_VERSION "\",\"name\":",
          out);
    export_put_json(out, basename(job->report.recording->path));
    fputs(",\n\"memtrack\":", out);
    export_put_json_remarks(job, out);
    fputs(",\n\"activeProfileIndex\":0,\"profiles\":[", out);
    put_profile(&writer, job->measure);
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        if (measure != job->measure && writer.profile.totals[measure]) {
            putc(',', out);
            put_profile(&writer, measure);
        }
    }
    fputs("],\n\"shared\":{\"frames\":[", out);
    put_frames(&writer);
    fputs("]}}\n", out);
    return true;
}
