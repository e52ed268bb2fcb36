#include <sys/param.h>

#include "tests/fuzz/fuzz.h"

enum edit { EDIT_SET, EDIT_NUDGE, EDIT_INSERT, EDIT_INSERT_NUMBER, EDIT_REMOVE, EDIT_REPEAT, EDITS };
enum { BYTE_VALUES = 256, LONGEST_PIECE = 16, NUMBER_BITS = 64 };

void fuzz_fail(const char *condition, const char *explanation)
{
    fprintf(stderr, "broken: %s: %s\n", condition, explanation);
    abort();
}

size_t fuzz_choose(struct cursor *input, size_t bound)
{
    size_t choice = 0;

    for (size_t rest = bound - 1; rest && cursor_left(input); rest /= BYTE_VALUES)
        choice = choice * BYTE_VALUES + *(const uint8_t *)cursor_take(input, 1);
    return choice % bound;
}

void fuzz_edit(struct buffer *buffer, struct cursor *input)
{
    struct cursor old = cursor_over(buffer->items, buffer->count);
    struct buffer edited = {0};
    size_t place = fuzz_choose(input, buffer->count + 1);
    enum edit edit = fuzz_choose(input, EDITS);
    uint8_t value = (uint8_t)fuzz_choose(input, BYTE_VALUES);

    buffer_put(&edited, cursor_take(&old, place), place);
    size_t piece = MIN(1 + (size_t)value % LONGEST_PIECE, cursor_left(&old));
    if (edit == EDIT_NUDGE && piece)
        value = (uint8_t)(*old.next + (value & 1 ? 1 : -1));
    if (edit <= EDIT_INSERT)
        buffer_put(&edited, &value, 1);
    else if (edit == EDIT_INSERT_NUMBER)
        buffer_put_number(&edited, UINT64_MAX >> value % NUMBER_BITS);
    else if (edit == EDIT_REPEAT)
        buffer_put(&edited, old.next, piece);
    cursor_take(&old, edit == EDIT_REMOVE ? piece : edit != EDIT_INSERT && edit != EDIT_REPEAT);
    buffer_put(&edited, old.next, cursor_left(&old));
    buffer_deinit(buffer);
    *buffer = edited;
}

char *fuzz_text(struct cursor *input, const char *const *examples, size_t count)
{
    const char *example = examples[fuzz_choose(input, count)];
    CLEANUP(buffer_deinit) struct buffer text = {0};

    buffer_put(&text, example, strlen(example));
    while (cursor_left(input))
        fuzz_edit(&text, input);
    buffer_put(&text, "", 1);
    /* A copy has no room to spare, so a read past its end is seen. */
    return text_copy((const char *)text.items);
}
