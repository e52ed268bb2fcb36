#include "client/output/records.h"

#include <float.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>

#include "base/bytes.h"
#include "base/text.h"
#include "client/output/places.h"

enum { JSON_FORMAT = 1 };

bool records_are_json(const struct records *records)
{
    return records->report->options->format == FORMAT_JSON;
}

/* Takes the value. ASCII output keeps C1 controls and bidirectional marks away from a terminal. */
static char *dump(json_t *value, size_t flags)
{
    char *encoded = json_dumps(value, flags | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

    json_decref(value);
    return encoded ? encoded : text_copy("null");
}

char *records_encode_json(const char *text)
{
    AUTO_FREE char *valid = text ? text_valid_utf8(text) : NULL;

    return dump(valid ? json_string_nocheck(valid) : json_null(), 0);
}

/* A spreadsheet runs a cell that begins with one of these as a formula, unless an apostrophe comes first. */
static bool looks_like_formula(const char *text)
{
    return strspn(text + strspn(text, " "), "=+-@") > 0;
}

static char *encode_csv(const char *text)
{
    AUTO_FREE char *printable = text_printable(text ? text : "");
    bool quoted = strpbrk(printable, "\",;");
    char *encoded = memory_allocate(2 * strlen(printable) + sizeof "\"'\"", 1);
    char *next = stpcpy(stpcpy(encoded, quoted ? "\"" : ""), looks_like_formula(printable) ? "'" : "");

    for (const char *character = printable; *character; character++) {
        if (*character == '"')
            *next++ = '"';
        *next++ = *character;
    }
    if (quoted)
        *next = '"';
    return encoded;
}

static char *encode(const struct records *records, const char *text)
{
    return records_are_json(records) ? records_encode_json(text) : encode_csv(text);
}

void records_add_columns(struct records *records, ...)
{
    va_list names;

    va_start(names, records);
    for (const char *name; (name = va_arg(names, const char *));)
        *VECTOR_ADD(&records->keys) = encode(records, name);
    va_end(names);
}

static void print_estimated_heaps(const struct recording *recording)
{
    CLEANUP(interner_deinit) struct interner names = {0};

    VECTOR_EACH (process, &recording->processes) {
        VECTOR_EACH (heap, &process->heaps) {
            size_t printed = names.strings.count;

            if (!heap->sample_bytes || interner_add_text(&names, heap->name) <= printed)
                continue;
            AUTO_FREE char *encoded = records_encode_json(heap->name);
            printf("%s%s", printed ? ", " : "", encoded);
        }
    }
}

static void begin(struct records *records)
{
    struct report *report = records->report;

    records->begun = true;
    if (!records_are_json(records)) {
        report_print_warnings_aside(report);
        VECTOR_EACH (key, &records->keys)
            printf("%s%s", key == records->keys.items ? "" : ",", *key);
        putchar('\n');
        return;
    }
    printf("{\"format\": %d, \"complete\": %s, \"estimated\": %s, \"warnings\": [", JSON_FORMAT,
           !report->recording || report->recording->complete ? "true" : "false",
           report->recording && report->recording->estimated ? "true" : "false");
    VECTOR_EACH (warning, &report->warnings) {
        AUTO_FREE char *encoded = records_encode_json(*warning);

        printf("%s%s", warning == report->warnings.items ? "" : ", ", encoded);
    }
    fputs("], \"estimated_heaps\": [", stdout);
    if (report->recording)
        print_estimated_heaps(report->recording);
    fputs("], \"rows\": [", stdout);
}

static void begin_value(struct records *records)
{
    bool first = !records->begun;

    if (first)
        begin(records);
    if (records_are_json(records)) {
        fputs(records->column ? ", " : first ? "\n{" : ",\n{", stdout);
        fputs(records->keys.items[records->column], stdout);
        fputs(": ", stdout);
    } else if (records->column) {
        putchar(',');
    }
}

static void end_value(struct records *records)
{
    if (++records->column < records->keys.count)
        return;
    records->column = 0;
    putchar(records_are_json(records) ? '}' : '\n');
}

void records_put_encoded(struct records *records, const char *encoded)
{
    begin_value(records);
    /* Readers of CSV skip an empty line. */
    fputs(*encoded || records->keys.count > 1 ? encoded : "\"\"", stdout);
    end_value(records);
}

void records_put_text(struct records *records, const char *text)
{
    AUTO_FREE char *encoded = encode(records, text);

    records_put_encoded(records, encoded);
}

/* Not through jansson, whose integers are signed. */
void records_put_count(struct records *records, uint64_t count)
{
    begin_value(records);
    printf("%" PRIu64, count);
    end_value(records);
}

void records_put_signed(struct records *records, int64_t number)
{
    begin_value(records);
    printf("%" PRId64, number);
    end_value(records);
}

void records_put_flag(struct records *records, bool flag)
{
    records_put_encoded(records, flag ? "true" : "false");
}

void records_put_null(struct records *records)
{
    records_put_encoded(records, records_are_json(records) ? "null" : "");
}

void records_put_real(struct records *records, double real)
{
    if (!isfinite(real)) {
        records_put_null(records);
        return;
    }
    AUTO_FREE char *brief = dump(json_real(real), JSON_REAL_PRECISION(DBL_DIG));
    AUTO_FREE char *exact = strtod(brief, NULL) == real ? NULL : dump(json_real(real), 0);
    records_put_encoded(records, exact ? exact : brief);
}

void records_put_optional(struct records *records, bool known, uint64_t count)
{
    if (known)
        records_put_count(records, count);
    else
        records_put_null(records);
}

static char *encode_frame(const struct frame *frame)
{
    AUTO_FREE char *module = records_encode_json(frame->module);
    AUTO_FREE char *function = records_encode_json(frame->function);
    AUTO_FREE char *file = records_encode_json(frame->file);
    AUTO_FREE char *line = frame->line ? text_format("%" PRIu32, frame->line) : text_copy("null");

    return text_format("{\"module\": %s, \"function\": %s, \"file\": %s, \"line\": %s, \"offset\": %" PRIu64
                       ", \"inlined\": %s, \"python\": %s}",
                       module, function, file, line, frame->offset, frame->inlined ? "true" : "false",
                       frame->python ? "true" : "false");
}

/* Returns NULL past the outermost frame. */
static const char *next_frame(struct records *records, struct frame_position *position)
{
    const struct analysis *analysis = records->report->analysis;
    struct frame_position at = *position;
    struct frame frame;

    if (!stack_table_next_frame(&analysis->stacks, analysis->recording, position, &frame))
        return NULL;
    uint64_t key = (uint64_t)at.level << 32 | analysis->stacks.nodes.items[at.node].address_id;
    if (!map_get(&records->frame_by_symbol, key)) {
        *VECTOR_ADD(&records->frames) = records_are_json(records) ? encode_frame(&frame) : place_name(&frame);
        map_put(&records->frame_by_symbol, key, (uint32_t)records->frames.count);
    }
    return records->frames.items[map_get(&records->frame_by_symbol, key) - 1];
}

char *records_encode_stack(struct records *records, uint32_t stack_id)
{
    struct buffer joined = {0};
    struct frame_position position = {stack_id, 0};
    const char *separator = "";

    buffer_put(&joined, "[", records_are_json(records));
    for (const char *frame; (frame = next_frame(records, &position));
         separator = records_are_json(records) ? ", " : " < ") {
        buffer_put(&joined, separator, strlen(separator));
        buffer_put(&joined, frame, strlen(frame));
    }
    buffer_put(&joined, "]", records_are_json(records));
    buffer_put(&joined, "", 1);
    return (char *)joined.items;
}

void records_put_stack(struct records *records, uint32_t stack_id)
{
    AUTO_FREE char *stack = records_encode_stack(records, stack_id);

    (records_are_json(records) ? records_put_encoded : records_put_text)(records, stack);
}

char *records_encode_site(struct records *records, uint32_t stack_id)
{
    struct frame owner = analysis_owner_frame(records->report->analysis, stack_id);
    AUTO_FREE char *frame = encode_frame(&owner);
    AUTO_FREE char *stack = records_encode_stack(records, stack_id);

    return text_format("%.*s, \"stack\": %s", (int)(strlen(frame) - strlen("{}")), frame + strlen("{"), stack);
}

void records_add_extra(struct records *records, const char *key, const char *encoded)
{
    text_append(&records->extras, "", ", \"%s\": %s", key, encoded);
}

void records_finish(struct records *records, uint64_t omitted_rows)
{
    if (!records->begun)
        begin(records);
    if (records_are_json(records))
        printf("\n], \"omitted_rows\": %" PRIu64 "%s}\n", omitted_rows, records->extras ? records->extras : "");
    else if (omitted_rows)
        report_print_omission_aside(omitted_rows);
}

void records_deinit(struct records *records)
{
    VECTOR_EACH (key, &records->keys)
        free(*key);
    VECTOR_EACH (frame, &records->frames)
        free(*frame);
    free(records->extras);
    VECTOR_FREE(&records->keys);
    VECTOR_FREE(&records->frames);
    map_deinit(&records->frame_by_symbol);
}
