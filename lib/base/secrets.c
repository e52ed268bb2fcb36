#include "base/secrets.h"

#include <ctype.h>
#include <strings.h>

#include "base/secret_names.h"
#include "base/text.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define NAME_CHARACTERS LOWER UPPER DIGITS "_-."
#define BLANKS " \t\r\n"
#define QUOTES "\"'"

enum { MAX_SETTING_DIGITS = 3, MAX_PLAIN_WORD = 12, MIN_RANDOM_LENGTH = 16 };

/* How the credentials of well-known services begin. */
static const char *const token_prefixes[] = {
    "hf_",  "sk-",  "sk_live_", "sk_test_", "rk_live_",    "ghp_",   "gho_",  "ghu_",      "ghs_",  "ghr_",
    "AKIA", "ASIA", "AIza",     "ya29.",    "github_pat_", "glpat-", "xoxb-", "xoxp-",     "xapp-", "xai-",
    "eyJ",  "npm_", "pypi-",    "nvapi-",   "gsk_",        "hvs.",   "r8_",   "wandb_v1_",
};

/* In these URLs the path is the credential. */
static const char *const webhook_prefixes[] = {"hooks.slack.com/services/", "discord.com/api/webhooks/"};

/* The word that comes before the credential in an Authorization header. */
static const char *const schemes[] = {"Bearer ", "Basic ", "Token ", "ApiKey ", "Negotiate "};

/* Options that take a secret, though their names do not say so. */
static const struct program_option {
    const char *program; /* or its subcommand */
    const char *option;
    bool is_always_joined; /* to its value. Alone, it makes the program ask for the secret */
} program_options[] = {
    {"mysql", "-p", true},       {"mysqldump", "-p", true}, {"mysqladmin", "-p", true},       {"mariadb", "-p", true},
    {"sshpass", "-p", false},    {"login", "-p", false},    {"mongosh", "-p", false},         {"mongo", "-p", false},
    {"redis-cli", "-a", false},  {"sqlcmd", "-P", false},   {"redis-benchmark", "-a", false}, {"curl", "-u", false},
    {"curl", "--user", false},   {"curl", "-U", false},     {"curl", "--proxy-user", false},  {"curl", "-b", false},
    {"ldapsearch", "-w", false}, {"zip", "-P", false},      {"unzip", "-P", false},           {"7z", "-p", true},
    {"wandb", "login", false},
};

struct line {
    const char *text;
    const char *end;
    bool *is_hidden; /* for each byte */
};

struct span {
    const char *start;
    const char *end;
};

static bool is_any(char character, const char *set)
{
    return character && strchr(set, character);
}

static size_t span_length(struct span span)
{
    return (size_t)(span.end - span.start);
}

static bool span_is(struct span span, const char *text)
{
    return span_length(span) == strlen(text) && strncasecmp(span.start, text, span_length(span)) == 0;
}

static char character_before(const struct line *line, const char *position)
{
    if (position == line->text)
        return '\0';
    return position[-1];
}

static void hide(const struct line *line, struct span span)
{
    /* A line that was hidden and then cut keeps the dots that say so. */
    if (span.start < span.end && !span_is(span, SECRET_MASK "..."))
        memset(line->is_hidden + (span.start - line->text), true, span_length(span));
}

/* Where a value ends. */

/* 1 for a quotation mark, 2 for one with a backslash before it, as within another string, and otherwise 0. */
static size_t quote_length(const char *text)
{
    if (*text == '\\')
        return is_any(text[1], QUOTES) ? 2 : 0;
    return is_any(*text, QUOTES);
}

/* Returns the end of the argument if the quotation is never closed. */
static const char *find_closing_quote(const char *opening, const char *from)
{
    size_t length = quote_length(opening);

    while (*from && strncmp(from, opening, length) != 0)
        from += *from == '\\' && from[1] ? 2 : 1;
    return from;
}

static bool ends_word(char character)
{
    return !character || is_any(character, BLANKS ",;)]}");
}

/* A word as a shell reads it, in which blanks may be quoted or escaped. `stops` end it too. */
static struct span read_word(const char *start, const char *stops)
{
    const char *next = start;

    while (*next && !is_any(*next, BLANKS) && !is_any(*next, stops)) {
        size_t quote = quote_length(next);

        if (!quote) {
            next += *next == '\\' && next[1] ? 2 : 1;
            continue;
        }
        /* This one closes a string that the word is in. */
        if (next > start && ends_word(next[quote]))
            break;
        const char *closing = find_closing_quote(next, next + quote);
        const char *after = closing + quote_length(closing);
        if (next == start && ends_word(*after))
            return (struct span){start + quote, closing};
        next = after;
    }
    if (next > start && next[-1] == ';')
        next--;
    return (struct span){start, next};
}

static struct span read_rest_of_argument(const char *start)
{
    return (struct span){start, start + strlen(start)};
}

/* A header's value may be a scheme and then the credential, or a list of cookies. */
static struct span read_header_value(const char *start)
{
    for (size_t index = 0; index < ARRAY_LENGTH(schemes); index++)
        if (strncasecmp(start, schemes[index], strlen(schemes[index])) == 0)
            return (struct span){start, read_word(start + strlen(schemes[index]), "").end};
    struct span value = read_word(start, "");
    while (text_starts_with(value.end, "; ") && value.end[2 + strspn(value.end + 2, NAME_CHARACTERS)] == '=')
        value.end = read_word(value.end + 2, "").end;
    return value;
}

/* Whether it follows an option such as the -c of sh and python, or the -ec of bash. */
static bool is_script(const struct line *line, const char *argument)
{
    if (argument == line->text)
        return true;
    const char *previous = argument - 1;
    while (character_before(line, previous))
        previous--;
    size_t length = strlen(previous);
    return previous[0] == '-' && previous[length - 1] == 'c' && strspn(previous + 1, LOWER) == length - 1;
}

/* Whether the name's value is all the rest of its argument, as in --password=a b and in --env=PASSWORD=a b. */
static bool leads_argument(const struct line *line, struct span name)
{
    const char *argument = name.start;

    while (is_any(character_before(line, argument), NAME_CHARACTERS "=+"))
        argument--;
    return !character_before(line, argument) && !is_script(line, argument);
}

/* Finding the value of a name. */

static bool is_option(const char *text)
{
    if (text[0] != '-')
        return false;
    if (text[1] == '-')
        return islower((unsigned char)text[2]) || ends_word(text[2]);
    return !text[1] || ends_word(text[2]);
}

/* The word or the argument after the one that ends at `end`. It is empty if there is none, or if that is an option. */
static struct span read_next_word(const struct line *line, const char *end)
{
    bool is_argument = !*end && end < line->end;
    const char *start = is_argument ? end + 1 : end + strspn(end, BLANKS);

    if (text_starts_with(start, "\\\n"))
        start += 1 + strspn(start + 1, BLANKS);
    if (start == end || is_option(start))
        return (struct span){end, end};
    return is_argument ? read_rest_of_argument(start) : read_word(start, "");
}

/* `separator` is the = or : after the name. */
static struct span read_assigned_value(const struct line *line, struct span name, const char *separator)
{
    char before = character_before(line, name.start);
    bool is_adjacent = separator == name.end;
    const char *start = separator + 1;

    if (*separator == ':' || !is_adjacent)
        start += strspn(start, " ");
    if (is_adjacent && leads_argument(line, name))
        return read_rest_of_argument(start);
    if (is_adjacent && is_any(before, QUOTES) && !quote_length(start)) {
        bool is_escaped = character_before(line, name.start - 1) == '\\';

        return (struct span){start, find_closing_quote(name.start - 1 - is_escaped, start)};
    }
    if (*separator == ':')
        return read_header_value(start);
    return read_word(start, is_any(before, "?&") ? "&" : "");
}

/* Returns an empty span if the name is given no value. */
static struct span find_value(const struct line *line, struct span name)
{
    size_t closing_quote = quote_length(name.end);
    const char *next = name.end + closing_quote;

    /* As in os.environ["NAME"] = ... */
    next += closing_quote && *next == ']';
    next += strspn(next, " ");
    if ((*next == '=' && next[1] != '=') || (*next == ':' && next[1] != ':' && !text_starts_with(next, "://")))
        return read_assigned_value(line, name, next);
    /* As in ["--name", "value"] and setdefault("NAME", "value"). */
    if (closing_quote && *next == ',') {
        next += 1 + strspn(next + 1, " ");
        if (quote_length(next) && !is_option(next + quote_length(next)))
            return read_word(next, "");
    }
    /* As in --name value, in SQL's PASSWORD 'value', and in `aws configure set aws_secret_access_key value`. */
    if (*name.start == '-' || (!closing_quote && quote_length(next)) || text_starts_with(name.start, "aws_"))
        return read_next_word(line, name.end + closing_quote);
    return (struct span){name.end, name.end};
}

static bool consists_of(struct span value, const char *characters)
{
    return strspn(value.start, characters) >= span_length(value);
}

static bool is_truth_value(struct span value)
{
    return span_is(value, "true") || span_is(value, "false") || span_is(value, "none");
}

/* A small number or a path. */
static bool is_setting(struct span value)
{
    bool is_path = *value.start == '/' || text_starts_with(value.start, "./") || text_starts_with(value.start, "~/");

    return (consists_of(value, DIGITS) && span_length(value) <= MAX_SETTING_DIGITS) ||
           (is_path && consists_of(value, LOWER DIGITS "/._-~"));
}

/* Such as "input_ids" or "val/loss", or code such as "len)". */
static bool is_plain_words(struct span value)
{
    for (const char *next = value.start; next < value.end; next++)
        if (isupper((unsigned char)*next) || isdigit((unsigned char)*next) || strspn(next, LOWER) > MAX_PLAIN_WORD)
            return false;
    return true;
}

/* The rules. Each is tried at every name, which is a run of NAME_CHARACTERS. */

static void hide_named_value(const struct line *line, struct span name)
{
    enum secrecy secrecy = secret_name_judge(name.start, span_length(name));

    if (secrecy == SECRECY_NONE)
        return;
    struct span value = find_value(line, name);
    bool is_harmless = is_truth_value(value) || (secrecy != SECRECY_CERTAIN && is_setting(value)) ||
                       (secrecy == SECRECY_POSSIBLE && is_plain_words(value));
    if (!is_harmless)
        hide(line, value);
}

static bool has_random_part(struct span text)
{
    for (const char *next = text.start; next < text.end; next++)
        if (strspn(next, LOWER UPPER DIGITS) >= MIN_RANDOM_LENGTH)
            return true;
    return false;
}

static void hide_known_token(const struct line *line, struct span name)
{
    for (size_t index = 0; index < ARRAY_LENGTH(token_prefixes); index++)
        if (text_starts_with(name.start, token_prefixes[index]) &&
            has_random_part((struct span){name.start + strlen(token_prefixes[index]), name.end}))
            hide(line, name);
    for (size_t index = 0; index < ARRAY_LENGTH(webhook_prefixes); index++)
        if (text_starts_with(name.start, webhook_prefixes[index]))
            hide(line, read_word(name.start + strlen(webhook_prefixes[index]), ""));
    if (text_starts_with(name.start, "Bearer "))
        hide(line, read_next_word(line, name.end));
}

static void hide_private_key(const struct line *line, struct span name)
{
    static const char heading_end[] = "PRIVATE KEY-----";
    const char *kind = span_is(name, "-----BEGIN") ? strstr(name.end, heading_end) : NULL;

    if (!kind)
        return;
    struct span key = read_rest_of_argument(kind + strlen(heading_end));
    const char *footer = strstr(key.start, "-----END");
    hide(line, (struct span){key.start, footer ? footer : key.end});
}

/* The password in user:password@host may hold an @ or a / that should have been escaped. Returns the @ that ends it. */
static const char *find_host(struct span rest)
{
    const char *found = NULL;

    for (const char *next = rest.start; next < rest.end && !(found && *next == '/'); next++)
        if (*next == '@')
            found = next;
    return found;
}

/* `start` is where a URL's user would be, or the start of a word that may be user:password@host with no scheme. */
static void hide_user_information(const struct line *line, const char *start, bool has_scheme)
{
    struct span user = {start, start + strcspn(start, ":@/[" BLANKS QUOTES)};

    /* A token often stands in for the user. */
    bool is_token = has_scheme && has_random_part(user);
    if (*user.end == '@' && is_token)
        hide(line, user);
    if (*user.end != ':')
        return;
    struct span rest = {user.end + 1, user.end + 1 + strcspn(user.end + 1, BLANKS "\"")};
    bool is_port_or_path = is_any(rest.start[strspn(rest.start, DIGITS)], "/,");
    const char *at = is_port_or_path ? NULL : find_host(rest);
    /* With no scheme, image:tag@sha256:... and package:name@1.0 look the same. */
    if (at && (has_scheme || (isalpha((unsigned char)at[1]) && !text_starts_with(at, "@sha"))))
        hide(line, (struct span){is_token ? user.start : rest.start, at});
    /* The line may have been cut before the @. */
    if (!at && has_scheme && rest.end == line->end && isalpha((unsigned char)*rest.start))
        hide(line, rest);
}

static void hide_url_credentials(const struct line *line, struct span name)
{
    char before = character_before(line, name.start);

    if (text_starts_with(name.end, "://"))
        hide_user_information(line, name.end + strlen("://"), true);
    else if (*name.end == ':' && (!before || is_any(before, "=" BLANKS QUOTES)))
        hide_user_information(line, name.start, false);
}

/* Looks for the option from `next` up to the end of that command, which in a script is the next ; | or &. */
static void hide_option_value(const struct line *line, const char *next, const struct program_option *rule)
{
    for (; next < line->end; next++) {
        bool starts_word = !next[-1] || is_any(next[-1], BLANKS);

        if (is_any(*next, ";|&") && is_any(next[1], BLANKS))
            return;
        if (!starts_word || !text_starts_with(next, rule->option))
            continue;
        const char *end = next + strlen(rule->option);
        bool is_joined = *end && !is_any(*end, BLANKS);
        /* A longer option is another one: --user-agent is not --user. */
        if (is_joined && *end != '=' && strlen(rule->option) > strlen("-x"))
            continue;
        if (is_joined)
            hide(line, next[-1] ? read_word(end, "") : read_rest_of_argument(end));
        else if (!rule->is_always_joined)
            hide(line, read_next_word(line, end));
        return;
    }
}

static void hide_program_options(const struct line *line, struct span name)
{
    if (*name.end && !is_any(*name.end, BLANKS))
        return;
    for (size_t index = 0; index < ARRAY_LENGTH(program_options); index++)
        if (span_is(name, program_options[index].program))
            hide_option_value(line, name.end, &program_options[index]);
}

static char *join(const struct line *line)
{
    size_t size = (size_t)(line->end - line->text);
    char *joined = memory_allocate(size + 1, strlen(SECRET_MASK));
    char *next = joined;

    for (size_t index = 0; index < size; index++) {
        if (!line->is_hidden[index])
            *next++ = (char)(line->text[index] ? line->text[index] : ' ');
        else if (!index || !line->is_hidden[index - 1])
            next = stpcpy(next, SECRET_MASK);
    }
    return memory_resize(joined, (size_t)(next - joined) + 1, 1);
}

static void apply_rules(const struct line *line)
{
    for (const char *next = line->text; next < line->end; next++) {
        struct span name = {next, next + strspn(next, NAME_CHARACTERS)};

        if (name.start == name.end)
            continue;
        hide_named_value(line, name);
        hide_known_token(line, name);
        hide_private_key(line, name);
        hide_url_credentials(line, name);
        hide_program_options(line, name);
        next = name.end;
    }
}

char *secrets_hide(const char *arguments, size_t size)
{
    AUTO_FREE bool *is_hidden = memory_allocate(size, sizeof *is_hidden);
    struct line line = {arguments, arguments + size, is_hidden};

    apply_rules(&line);
    return join(&line);
}

/* Lines of source. */

static bool starts_comment(const char *next)
{
    return *next == '#' || text_starts_with(next, "/*") || text_starts_with(next, "//");
}

static bool starts_long_number(const struct line *line, const char *next)
{
    return !is_any(character_before(line, next), NAME_CHARACTERS) && strspn(next, DIGITS) > MAX_SETTING_DIGITS;
}

/* Where the rules have hidden code, it is an expression that gives a secret. This shows the code again, and hides the
 * literals up to that expression's end. */
static void hide_only_literals(const struct line *line)
{
    bool is_in_secret = false;
    int depth = 0; /* of the brackets that were opened in that expression */

    for (const char *next = line->text; next < line->end && !starts_comment(next);) {
        bool *is_hidden = &line->is_hidden[next - line->text];

        is_in_secret |= *is_hidden;
        *is_hidden = false;
        if (is_any(*next, QUOTES)) {
            const char *closing = find_closing_quote(next, next + 1);

            if (is_in_secret)
                hide(line, (struct span){next + 1, closing});
            if (*closing)
                line->is_hidden[closing++ - line->text] = false;
            next = closing;
        } else if (is_in_secret && !depth && starts_long_number(line, next)) {
            struct span number = {next, next + strspn(next, LOWER UPPER DIGITS)};

            hide(line, number);
            next = number.end;
        } else {
            depth += is_in_secret ? is_any(*next, "([{") - is_any(*next, ")]}") : 0;
            if (depth < 0 || (!depth && is_any(*next, ",;"))) {
                is_in_secret = false;
                depth = 0;
            }
            next++;
        }
    }
}

char *secrets_hide_in_source(const char *code)
{
    size_t size = strlen(code);
    AUTO_FREE bool *is_hidden = memory_allocate(size, sizeof *is_hidden);
    struct line line = {code, code + size, is_hidden};

    apply_rules(&line);
    hide_only_literals(&line);
    return join(&line);
}
