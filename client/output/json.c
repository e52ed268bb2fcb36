#include "client/output/json.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/constants.h"
#include "base/terminal.h"
#include "base/units.h"
#include "store/model.h"

enum { ASCII_END = 0x80, HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATE_BITS = 10, FIRST_PAIR = 0x10000 };
enum { NUMBER_SIZE = 32 };

static void write_bytes(struct json *json, const char *bytes, size_t size)
{
    if (json->stream && size == 1) /* most writes are of one comma or quote, for which fwrite is slow */
        putc_unlocked(*bytes, json->stream);
    else if (json->stream)
        fwrite_unlocked(bytes, 1, size, json->stream);
    else
        buffer_put(&json->buffer, bytes, size);
}

static void write_text(struct json *json, const char *text)
{
    write_bytes(json, text, strlen(text));
}

/* A character beyond 16 bits is written as a pair of surrogates, as in UTF-16. */
static void write_escape(struct json *json, uint32_t code)
{
    static const char abbreviated[] = "\"\\\b\f\n\r\t";
    const char *found = code < ASCII_END ? strchr(abbreviated, (int)code) : NULL;
    uint32_t high = HIGH_SURROGATE + ((code - FIRST_PAIR) >> SURROGATE_BITS);

    if (found)
        write_text(json, unit_text("\\%c", "\"\\bfnrt"[found - abbreviated]).text);
    else if (code < FIRST_PAIR)
        write_text(json, unit_text("\\u%04X", code).text);
    else
        write_text(json, unit_text("\\u%04X\\u%04X", high, LOW_SURROGATE + code % (1 << SURROGATE_BITS)).text);
}

/* Returns the length of the printable ASCII at the start of `text` that needs no escape. */
static size_t count_plain(const char *text)
{
    size_t length = 0;

    while (text[length] >= ' ' && text[length] <= '~' && text[length] != '"' && text[length] != '\\')
        length++;
    return length;
}

static void write_string(struct json *json, const char *text)
{
    AUTO_FREE char *valid = NULL;
    size_t plain = count_plain(text);

    /* Most texts are all plain, and those are written without a copy. */
    if (text[plain]) {
        valid = json->style == JSON_PRINTABLE ? text_printable(text) : text_valid_utf8(text);
        text = valid;
    }
    write_text(json, "\"");
    write_bytes(json, text, plain);
    for (text += plain; *text;) {
        struct character character = text_decode(text);
        bool is_special = character.code < ' ' || character.code == '"' || character.code == '\\';

        if (is_special || (character.code >= ASCII_END && json->style != JSON_PRINTABLE))
            write_escape(json, character.code);
        else
            write_bytes(json, text, character.size);
        text += character.size;
    }
    write_text(json, "\"");
}

static void write_pending_newline(struct json *json)
{
    if (json->needs_newline)
        write_text(json, "\n");
    json->needs_newline = false;
}

static void begin_value(struct json *json, const char *key)
{
    bool is_spaced = json->style == JSON_SPACED;

    if (json->needs_comma)
        write_text(json, is_spaced && !json->needs_newline ? ", " : ",");
    json->needs_comma = true;
    write_pending_newline(json);
    if (key) {
        write_string(json, key);
        write_text(json, is_spaced ? ": " : ":");
    }
}

void json_open(struct json *json, const char *key, char bracket)
{
    begin_value(json, key);
    write_bytes(json, &bracket, 1);
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket)
{
    write_pending_newline(json);
    write_bytes(json, &bracket, 1);
    json->needs_comma = true;
}

void json_put_encoded(struct json *json, const char *key, const char *encoded)
{
    begin_value(json, key);
    write_text(json, encoded);
}

void json_put_text(struct json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text)
        write_string(json, text);
    else
        write_text(json, "null");
}

/* A real gets 15 digits if those read back as the same number, and otherwise 17. It always has a point or an exponent,
 * so that a reader does not take it for an integer. The exponent has no plus sign and no leading zeros. */
void json_put_real(struct json *json, const char *key, double real)
{
    char digits[NUMBER_SIZE];

    if (!isfinite(real)) {
        json_put_null(json, key);
        return;
    }
    int length = sprintf(digits, "%.*g", DBL_DIG, real);
    if (strtod(digits, NULL) != real)
        length = sprintf(digits, "%.*g", DBL_DECIMAL_DIG, real);
    char *exponent = strchr(digits, 'e');
    if (exponent)
        sprintf(exponent, "e%d", (int)strtol(exponent + 1, NULL, DECIMAL));
    else if (!strchr(digits, '.'))
        memcpy(digits + length, ".0", sizeof ".0");
    json_put_encoded(json, key, digits);
}

/* Exports write millions of numbers, and printf would take most of their time. */
void json_put_count(struct json *json, const char *key, uint64_t count)
{
    char digits[NUMBER_SIZE] = "";
    char *first = &digits[NUMBER_SIZE - 1];

    do {
        *--first = (char)('0' + count % DECIMAL);
        count /= DECIMAL;
    } while (count);
    json_put_encoded(json, key, first);
}

void json_put_signed(struct json *json, const char *key, int64_t number)
{
    json_put_encoded(json, key, unit_text("%" PRId64, number).text);
}

void json_put_flag(struct json *json, const char *key, bool flag)
{
    json_put_encoded(json, key, flag ? "true" : "false");
}

void json_put_null(struct json *json, const char *key)
{
    json_put_encoded(json, key, "null");
}

void json_put_optional(struct json *json, const char *key, bool is_known, uint64_t count)
{
    if (is_known)
        json_put_count(json, key, count);
    else
        json_put_null(json, key);
}

void json_put_known(struct json *json, const char *key, int64_t number)
{
    if (number == STORE_UNKNOWN)
        json_put_null(json, key);
    else
        json_put_signed(json, key, number);
}

void json_put_texts(struct json *json, const char *key, const char *const *texts, size_t count)
{
    JSON_ARRAY (json, key)
        for (size_t index = 0; index < count; index++)
            json_put_text(json, NULL, texts[index]);
}

char *json_take_text(struct json *json)
{
    buffer_put(&json->buffer, "", 1);
    char *text = (char *)json->buffer.items;
    *json = (struct json){.style = json->style};
    return text;
}
