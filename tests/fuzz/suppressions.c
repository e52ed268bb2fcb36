/* Any text is refused with the number of a line, or gives rules that each match their own pattern, read literally. */
#include "analysis/leaks/suppressions.h"

#include <fnmatch.h>

#include "base/lines.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

const unsigned fuzz_rounds = 20000;
const size_t fuzz_longest = 16;

static const char *const examples[] = {
    "",
    "leak:libfoo.so",
    "\xef\xbb\xbf# known\r\nleak:^std::vector<*>::operator[]$\r\n\r\nOwner : a\\b? # why\n",
    "leak:^\nleak:$\nleak:^$\nleak:*\towner:[!a]",
};

static void check_rule(const struct suppression *rule, const char *line)
{
    const char *pattern = strchr(line, ':') + 1;

    pattern += strspn(pattern, " ");
    bool has_end = pattern[strlen(pattern) - 1] == '$';
    bool has_start = *pattern == '^';
    AUTO_FREE char *name =
        text_format("%s%.*s%s", has_start ? "" : "before", (int)strlen(pattern) - has_start - has_end,
                    pattern + has_start, has_end ? "" : "after");
    REQUIRE(fnmatch(rule->glob, name, 0) == 0, line);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_over(bytes, size);
    AUTO_FREE char *text = fuzz_text(&input, examples, ARRAY_LENGTH(examples));
    CLEANUP(suppressions_deinit) struct suppressions suppressions = {0};
    CLEANUP(lines_deinit) struct lines lines = {.rest = text};
    struct error error;
    bool is_accepted = suppressions_add_text(&suppressions, "file", text, &error);

    VECTOR_EACH (rule, &suppressions.rules) {
        REQUIRE(lines_next(&lines), "a rule came from no line");
        check_rule(rule, lines.line);
    }
    REQUIRE(is_accepted == !lines_next(&lines), "a line was passed over");
    AUTO_FREE char *place = text_format("file:%zu: ", lines.number);
    REQUIRE(is_accepted || (size > 1 && text_starts_with(error.message, place)), error.message);
    return 0;
}
