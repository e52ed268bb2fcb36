/* pprof's format: one protocol buffer, compressed with gzip.
 *
 * A reader joins the lists of consecutive messages into one message, so the profile is written an item at a time. */
#include <errno.h>
#include <zlib.h>

#include "base/constants.h"
#include "base/text.h"
#include "base/units.h"
#include "client/export/pprof.pb-c.h"
#include "client/export/profile.h"

enum { LABELS = 5, MAPPING_BITS = 40, COMMAND_WIDTH = 200 };

/* The first four have the names and the order of Go's heap profiles, which profile stores expect. */
static const struct column {
    const char *name;
    enum measure measure;
    bool of_blocks;
} columns[] = {
    {"alloc_objects", MEASURE_CALLS, true},   {"alloc_space", MEASURE_ALLOCATED, false},
    {"inuse_objects", MEASURE_LIVE, true},    {"inuse_space", MEASURE_LIVE, false},
    {"peak_objects", MEASURE_PEAK, true},     {"peak_space", MEASURE_PEAK, false},
    {"leaked_objects", MEASURE_LEAKED, true}, {"leaked_space", MEASURE_LEAKED, false},
};

struct encoder {
    ProtobufCBuffer sink; /* must be first, since compress_bytes casts it to the encoder */
    gzFile file;
    struct profile profile;
    struct interner strings;
    struct map function_by_key;
    struct map written_locations;
    struct map written_binaries;
};

static void encoder_deinit(struct encoder *encoder)
{
    profile_deinit(&encoder->profile);
    interner_deinit(&encoder->strings);
    map_deinit(&encoder->function_by_key);
    map_deinit(&encoder->written_locations);
    map_deinit(&encoder->written_binaries);
}

/* zlib remembers a failed write, and gzclose reports it. */
static void compress_bytes(ProtobufCBuffer *sink, size_t size, const uint8_t *bytes)
{
    gzfwrite(bytes, 1, size, ((struct encoder *)sink)->file);
}

/* Adds the item at `pointer` to the profile's list `field`. */
#define PUT_ITEM(encoder, field, pointer)                        \
    do {                                                         \
        Pprof__Profile part = PPROF__PROFILE__INIT;              \
        part.n_##field = 1;                                      \
        part.field = (__typeof__(*part.field)[]){pointer};       \
        pprof__profile__pack_to_buffer(&part, &(encoder)->sink); \
    } while (0)

/* pprof prints names as they are, so they are made printable here. */
static uint32_t add_string(struct encoder *encoder, const char *text)
{
    if (!text || !*text)
        return 0;
    AUTO_FREE char *printable = text_printable(text);
    size_t known = encoder->strings.strings.count;
    uint32_t id = interner_add_text(&encoder->strings, printable);
    if (id > known)
        PUT_ITEM(encoder, string_table, printable);
    return id;
}

/* Processes load a binary at different addresses, so each binary gets a range that is made up. */
static uint64_t mapping_start(uint32_t binary_id)
{
    return (uint64_t)binary_id << MAPPING_BITS;
}

static void add_mapping(struct encoder *encoder, uint32_t binary_id)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    if (!binary_id || map_get(&encoder->written_binaries, binary_id))
        return;
    map_put(&encoder->written_binaries, binary_id, true);
    const struct binary_row *binary = &encoder->profile.tree.analysis->recording->binaries.items[binary_id - 1];
    mapping.id = binary_id;
    mapping.memory_start = mapping_start(binary_id);
    mapping.memory_limit = mapping_start(binary_id + 1);
    mapping.filename = add_string(encoder, binary->path);
    mapping.build_id = add_string(encoder, binary->build_id);
    /* Otherwise pprof would look for the binary, and name the addresses again. */
    mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames = true;
    PUT_ITEM(encoder, mapping, &mapping);
}

/* pprof tells functions apart by name alone, and Python has a `forward` or a `<module>` in every file. */
static uint32_t add_function(struct encoder *encoder, const struct frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    AUTO_FREE char *name = label_function(frame);

    if (frame->python && frame->file)
        text_append(&name, " in ", "%s", basename(frame->file));
    function.name = add_string(encoder, name);
    function.filename = add_string(encoder, frame->file);
    /* If both names are equal, pprof simplifies them, and a name in brackets comes out empty. */
    if (frame->function && strcmp(frame->function, name) != 0)
        function.system_name = add_string(encoder, frame->function);
    size_t known = encoder->function_by_key.count;
    function.id = map_number(&encoder->function_by_key,
                             map_key_of_pair(function.filename, function.system_name ?: function.name));
    if (function.id > known)
        PUT_ITEM(encoder, function, &function);
    return (uint32_t)function.id;
}

static void add_location(struct encoder *encoder, uint32_t id)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line line = PPROF__LINE__INIT;

    if (map_get(&encoder->written_locations, id))
        return;
    map_put(&encoder->written_locations, id, true);
    struct frame frame = call_tree_frame(&encoder->profile.tree, id);
    uint32_t node = encoder->profile.tree.locations.items[id].node;
    uint32_t binary_id = stack_tree_address(&encoder->profile.tree.analysis->stacks, node)->binary_id;
    add_mapping(encoder, binary_id);
    line.function_id = add_function(encoder, &frame);
    line.line = frame.line;
    location.id = id;
    location.mapping_id = binary_id;
    location.address = binary_id ? mapping_start(binary_id) + frame.offset : 0;
    location.n_line = 1;
    location.line = (Pprof__Line *[]){&line};
    PUT_ITEM(encoder, location, &location);
}

struct labels {
    Pprof__Label items[LABELS];
    Pprof__Label *pointers[LABELS];
    size_t count;
};

static void add_label(struct encoder *encoder, struct labels *labels, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    Pprof__Label *label = &labels->items[labels->count];
    pprof__label__init(label);
    label->key = add_string(encoder, key);
    label->str = add_string(encoder, value);
    labels->pointers[labels->count++] = label;
}

/* Numbers are written as text labels, since pprof drops a numeric label of 0 and profile stores index only texts. */
static void find_labels(struct encoder *encoder, struct labels *labels, const struct process_row *process,
                        const char *heap)
{
    AUTO_FREE char *printable = text_printable(process->command);
    AUTO_FREE char *command = text_elide(printable, COMMAND_WIDTH);

    add_label(encoder, labels, "host", process->host);
    add_label(encoder, labels, "rank", process->rank == STORE_UNKNOWN ? NULL : unit_text("%d", process->rank).text);
    add_label(encoder, labels, "pid", unit_text("%d", process->pid).text);
    add_label(encoder, labels, "command", command);
    add_label(encoder, labels, "heap", heap);
}

static void add_sample(struct encoder *encoder, const struct sample *source, struct labels *labels)
{
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    int64_t values[ARRAY_LENGTH(columns)];

    call_tree_list(&encoder->profile.tree, source->call, &encoder->profile.locations);
    AUTO_FREE uint64_t *locations = memory_allocate(encoder->profile.locations.count, sizeof *locations);
    VECTOR_EACH (location, &encoder->profile.locations) {
        add_location(encoder, *location);
        locations[sample.n_location_id++] = *location;
    }
    for (const struct column *column = columns; column < columns + ARRAY_LENGTH(columns); column++)
        values[sample.n_value++] = (int64_t)(column->of_blocks ? source->blocks : source->values)[column->measure];
    sample.location_id = locations;
    sample.value = values;
    sample.n_label = labels->count;
    sample.label = labels->pointers;
    PUT_ITEM(encoder, sample, &sample);
}

static void add_heading(struct encoder *encoder, const struct export_job *job)
{
    const struct recording *recording = job->report->recording;
    struct span span = export_find_span(job, NULL);
    Pprof__Profile heading = PPROF__PROFILE__INIT;
    AUTO_FREE char *remarks = export_list_remarks(job);
    char empty[] = "";

    PUT_ITEM(encoder, string_table, empty);
    for (const struct column *column = columns; column < columns + ARRAY_LENGTH(columns); column++) {
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

        type.type = add_string(encoder, column->name);
        type.unit = add_string(encoder, column->of_blocks ? "count" : "bytes");
        PUT_ITEM(encoder, sample_type, &type);
        if (column->measure == job->measure)
            heading.default_sample_type = type.type;
    }
    heading.time_nanos = (int64_t)(((uint64_t)recording->started_unix_ms + span.start_ms) * NS_PER_MS);
    heading.duration_nanos = (int64_t)((uint64_t)(span.end_ms - span.start_ms) * NS_PER_MS);
    pprof__profile__pack_to_buffer(&heading, &encoder->sink);
    for (char *rest = remarks; rest;)
        PUT_ITEM(encoder, comment, add_string(encoder, strsep(&rest, "\n")));
}

static void add_samples(struct encoder *encoder, const struct profile *profile)
{
    const struct recording *recording = encoder->profile.tree.analysis->recording;
    AUTO_FREE struct labels *labels = memory_allocate(recording->processes.count, sizeof *labels);

    /* pprof takes the first mapping for the program. */
    if (profile->samples.count && profile->samples.items[0].process->modules.count)
        add_mapping(encoder, profile->samples.items[0].process->modules.items[0].binary_id);
    VECTOR_EACH (sample, &profile->samples) {
        struct labels *own = &labels[sample->process->row.id - 1];

        if (!own->count)
            find_labels(encoder, own, &sample->process->row, profile->heap);
        add_sample(encoder, sample, own);
    }
}

bool pprof_write(struct export_job *job, FILE *out, struct error *error)
{
    CLEANUP(encoder_deinit)
    struct encoder encoder = {.sink.append = compress_bytes, .profile.measures = EVERY_MEASURE};

    if (!profile_gather(&encoder.profile, job, error))
        return false;
    encoder.file = gzdopen(dup(fileno(out)), "wb");
    if (encoder.file) {
        add_heading(&encoder, job);
        add_samples(&encoder, &encoder.profile);
        if (gzclose(encoder.file) == Z_OK)
            return true;
    }
    return error_set(error, "cannot write %s: %s; choose another place with -o", job->report->options->output,
                     strerror(errno));
}
