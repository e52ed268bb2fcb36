#include "client/output/records.h"

#include <math.h>

enum { JSON_FORMAT = 1 };

bool records_are_json(const struct records *records)
{
    return records->report->options->format == FORMAT_JSON;
}

/* A spreadsheet runs a cell that begins with one of these as a formula, unless an apostrophe comes first. */
static bool looks_like_formula(const char *text)
{
    return strspn(text + strspn(text, " "), "=+-@") > 0;
}

static void print_csv_text(const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    const char *quote = strpbrk(printable, "\",;") ? "\"" : "";

    fputs_unlocked(quote, stdout);
    if (looks_like_formula(printable))
        putchar_unlocked('\'');
    for (const char *character = printable; *character; character++) {
        if (*character == '"')
            putchar_unlocked('"');
        putchar_unlocked(*character);
    }
    fputs_unlocked(quote, stdout);
}

void records_add_columns(struct records *records, ...)
{
    va_list names;

    va_start(names, records);
    for (const char *name = va_arg(names, const char *); name; name = va_arg(names, const char *))
        *VECTOR_ADD(&records->keys) = text_copy(name);
    va_end(names);
}

static void write_estimated_heaps(struct json *json, const struct recording *recording)
{
    CLEANUP(interner_deinit) struct interner names = {0};

    VECTOR_EACH (process, &recording->processes)
        VECTOR_EACH (heap, &process->heaps)
            if (heap->sample_bytes && interner_add_new(&names, heap->name))
                json_put_text(json, NULL, heap->name);
}

/* Writes what comes before the first row. */
static void begin(struct records *records)
{
    struct report *report = records->report;
    struct json *json = &records->json;

    records->begun = true;
    json->stream = stdout;
    if (!records_are_json(records)) {
        report_print_warnings_aside(report);
        for (size_t column = 0; column < records->keys.count; column++) {
            fputs(column ? "," : "", stdout);
            print_csv_text(records->keys.items[column]);
        }
        putchar('\n');
        return;
    }
    json_open(json, NULL, '{');
    json_put_count(json, "format", JSON_FORMAT);
    json_put_flag(json, "complete", !report->recording || report->recording->complete);
    json_put_flag(json, "estimated", report->recording && report->recording->estimated);
    json_put_texts(json, "warnings", (const char *const *)report->warnings.items, report->warnings.count);
    JSON_ARRAY (json, "estimated_heaps")
        if (report->recording)
            write_estimated_heaps(json, report->recording);
    json_open(json, "rows", '[');
}

static void end_full_row(struct records *records)
{
    if (!records->column || records->column < records->keys.count)
        return;
    records->column = 0;
    if (records_are_json(records))
        json_close(&records->json, '}');
    else
        putchar('\n');
}

/* CSV spells numbers and flags as JSON does, so the JSON writer writes those too, without a key. That writer also puts
 * the comma before each cell of CSV. */
const char *records_next_key(struct records *records)
{
    struct json *json = &records->json;

    if (!records->begun)
        begin(records);
    end_full_row(records);
    size_t column = records->column++;
    if (!records_are_json(records)) {
        json->style = JSON_COMPACT;
        json->needs_comma = column > 0;
        return NULL;
    }
    if (column == 0) {
        json->needs_newline = true;
        json_open(json, NULL, '{');
    }
    return records->keys.items[column];
}

void records_put_text(struct records *records, const char *text)
{
    const char *key = records_next_key(records);

    if (records_are_json(records)) {
        json_put_text(&records->json, key, text);
        return;
    }
    /* Readers of CSV skip an empty line, so an empty text that is alone in its row is quoted. */
    json_put_encoded(&records->json, key, (!text || !*text) && records->keys.count == 1 ? "\"\"" : "");
    print_csv_text(text ? text : "");
}

void records_put_count(struct records *records, uint64_t count)
{
    json_put_count(&records->json, records_next_key(records), count);
}

void records_put_signed(struct records *records, int64_t number)
{
    json_put_signed(&records->json, records_next_key(records), number);
}

void records_put_flag(struct records *records, bool flag)
{
    json_put_flag(&records->json, records_next_key(records), flag);
}

void records_put_real(struct records *records, double real)
{
    if (isfinite(real))
        json_put_real(&records->json, records_next_key(records), real);
    else
        records_put_text(records, NULL);
}

void records_put_optional(struct records *records, bool known, uint64_t count)
{
    if (known)
        records_put_count(records, count);
    else
        records_put_text(records, NULL);
}

static void write_frame_members(struct json *json, const struct frame *frame)
{
    json_put_text(json, "module", frame->module);
    json_put_text(json, "function", frame->function);
    json_put_text(json, "file", frame->file);
    json_put_optional(json, "line", frame->line, frame->line);
    json_put_count(json, "offset", frame->offset);
    json_put_flag(json, "inlined", frame->inlined);
    json_put_flag(json, "python", frame->python);
}

static char *encode_frame(const struct frame *frame)
{
    struct json json = {0};

    JSON_OBJECT (&json, NULL)
        write_frame_members(&json, frame);
    return json_take_text(&json);
}

/* Returns the next frame as a JSON object, or its name for CSV. Returns NULL past the outermost frame. */
static const char *next_frame(struct records *records, const struct analysis *analysis, struct frame_position *position)
{
    struct frame_position at = *position;
    struct frame frame;

    if (!stack_tree_next_frame(&analysis->stacks, position, &frame))
        return NULL;
    uint64_t of_other_analysis = analysis == records->report->analysis ? 0 : UINT64_C(1) << 63;
    uint64_t key = of_other_analysis | (uint64_t)at.level << 32 | analysis->stacks.nodes.items[at.node].address_id;
    char **encoded = VECTOR_FOR_KEY(&records->frames, &records->frame_by_symbol, key);
    if (!*encoded)
        *encoded = records_are_json(records) ? encode_frame(&frame) : label_function(&frame);
    return *encoded;
}

static void write_frames(struct records *records, struct json *json, const struct analysis *analysis, uint32_t stack_id)
{
    struct frame_position at = {stack_id, 0};

    for (const char *frame = next_frame(records, analysis, &at); frame; frame = next_frame(records, analysis, &at))
        json_put_encoded(json, NULL, frame);
}

void records_put_stack(struct records *records, const struct analysis *analysis, uint32_t stack_id)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    struct frame_position at = {stack_id, 0};

    if (records_are_json(records)) {
        JSON_ARRAY (&records->json, records_next_key(records))
            write_frames(records, &records->json, analysis, stack_id);
        return;
    }
    for (const char *name = next_frame(records, analysis, &at); name; name = next_frame(records, analysis, &at)) {
        if (names.count)
            buffer_put(&names, " < ", strlen(" < "));
        buffer_put(&names, name, strlen(name));
    }
    buffer_put(&names, "", 1);
    records_put_text(records, (const char *)names.items);
}

void records_write_stack(struct records *records, struct json *json, uint32_t stack_id)
{
    JSON_ARRAY (json, "stack")
        write_frames(records, json, records->report->analysis, stack_id);
}

void records_write_site(struct records *records, uint32_t stack_id)
{
    struct frame owner = analysis_owner_frame(records->report->analysis, stack_id);

    write_frame_members(&records->json, &owner);
    records_write_stack(records, &records->json, stack_id);
}

void records_finish(struct records *records, uint64_t omitted_rows)
{
    struct json *json = &records->json;
    AUTO_FREE char *extras = json_take_text(&records->extras);

    if (!records->begun)
        begin(records);
    end_full_row(records);
    if (!records_are_json(records)) {
        if (omitted_rows)
            report_print_omission_aside(omitted_rows);
        return;
    }
    json->needs_newline = true;
    json_close(json, ']');
    json_put_count(json, "omitted_rows", omitted_rows);
    if (*extras)
        json_put_encoded(json, NULL, extras);
    json_close(json, '}');
    putchar('\n');
}

void records_deinit(struct records *records)
{
    end_full_row(records); /* a report that fails halfway still ends with a whole row */
    buffer_deinit(&records->extras.buffer);
    VECTOR_FREE_EACH(&records->keys, free);
    VECTOR_FREE_EACH(&records->frames, free);
    map_deinit(&records->frame_by_symbol);
}
