/* speedscope's own JSON: a table of frames, and for each measure a profile whose samples are stacks. */
#include "config.h"

#include "client/export/profile.h"

static const char *const titles[MEASURES] = {
    [MEASURE_LIVE] = "live bytes",        [MEASURE_ALLOCATED] = "allocated bytes", [MEASURE_PEAK] = "bytes at the peak",
    [MEASURE_CALLS] = "allocation calls", [MEASURE_LEAKED] = "leaked bytes",
};

/* The file's table of frames starts with one for each process, and goes on with the locations that the samples use. */
struct writer {
    struct export_job *job;
    struct json json;
    struct profile profile;
    location_vector used_locations;
    struct map number_by_location; /* from 1 */
};

static void writer_deinit(struct writer *writer)
{
    profile_deinit(&writer->profile);
    VECTOR_FREE(&writer->used_locations);
    map_deinit(&writer->number_by_location);
}

static size_t find_frame(struct writer *writer, uint32_t location)
{
    uint32_t index = map_number(&writer->number_by_location, location) - 1;

    *VECTOR_AT(&writer->used_locations, index) = location;
    return writer->job->report->recording->processes.count + index;
}

static void put_sample(struct writer *writer, const struct sample *sample, bool with_process)
{
    call_tree_list(&writer->profile.tree, sample->call, &writer->profile.locations);
    writer->json.needs_newline = true;
    JSON_ARRAY (&writer->json, NULL) {
        if (with_process)
            json_put_count(&writer->json, NULL, sample->process->row.id - 1);
        for (size_t left = writer->profile.locations.count; left > 0; left--)
            json_put_count(&writer->json, NULL, find_frame(writer, writer->profile.locations.items[left - 1]));
    }
}

static void put_profile(struct writer *writer, enum measure measure)
{
    const char *caveat = export_caveat(writer->job);
    AUTO_FREE char *name = caveat ? text_format("%s: %s (%s)", writer->profile.heap, titles[measure], caveat)
                                  : text_format("%s: %s", writer->profile.heap, titles[measure]);
    bool with_process = report_has_several_processes(writer->job->report);
    struct json *json = &writer->json;

    json->needs_newline = true;
    JSON_OBJECT (json, NULL) {
        json_put_text(json, "type", "sampled");
        json_put_text(json, "name", name);
        json_put_text(json, "unit", measure == MEASURE_CALLS ? "none" : "bytes");
        json_put_count(json, "startValue", 0);
        json_put_count(json, "endValue", writer->profile.totals[measure]);
        JSON_ARRAY (json, "samples")
            VECTOR_EACH (sample, &writer->profile.samples)
                if (sample->values[measure])
                    put_sample(writer, sample, with_process);
        json->needs_newline = true;
        JSON_ARRAY (json, "weights")
            VECTOR_EACH (sample, &writer->profile.samples)
                if (sample->values[measure])
                    json_put_count(json, NULL, sample->values[measure]);
    }
}

static void put_frame(struct json *json, const char *name, const struct frame *frame)
{
    const char *file = frame->python ? frame->file : frame->module_path;

    json->needs_newline = true;
    JSON_OBJECT (json, NULL) {
        json_put_text(json, "name", name);
        if (file)
            json_put_text(json, "file", file);
        if (frame->python && frame->line)
            json_put_count(json, "line", frame->line);
    }
}

static void put_frames(struct writer *writer)
{
    VECTOR_EACH (process, &writer->job->report->recording->processes) {
        AUTO_FREE char *name = export_describe_process(process);

        put_frame(&writer->json, name, &(struct frame){0});
    }
    VECTOR_EACH (location, &writer->used_locations) {
        AUTO_FREE char *name = call_tree_name(&writer->profile.tree, *location);
        struct frame frame = call_tree_frame(&writer->profile.tree, *location);

        put_frame(&writer->json, name, &frame);
    }
}

bool speedscope_write(struct export_job *job, FILE *out, struct error *error)
{
    CLEANUP(writer_deinit)
    struct writer writer = {job, .json = {out, JSON_COMPACT}, .profile = {EVERY_MEASURE, .tree.by_name = true}};
    struct json *json = &writer.json;

    if (!profile_gather(&writer.profile, job, error))
        return false;
    JSON_OBJECT (json, NULL) {
        json_put_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
        json_put_text(json, "exporter", "memtrack@" PACKAGE_VERSION);
        json_put_text(json, "name", basename(job->report->recording->path));
        json->needs_newline = true;
        export_write_remarks(job, json, "memtrack");
        json->needs_newline = true;
        json_put_count(json, "activeProfileIndex", 0);
        JSON_ARRAY (json, "profiles") {
            put_profile(&writer, job->measure);
            for (enum measure measure = 0; measure < MEASURES; measure++)
                if (measure != job->measure && writer.profile.totals[measure])
                    put_profile(&writer, measure);
        }
        json->needs_newline = true;
        JSON_OBJECT (json, "shared")
            JSON_ARRAY (json, "frames")
                put_frames(&writer);
    }
    putc('\n', out);
    return true;
}
