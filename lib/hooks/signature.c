#include "hooks/signature.h"

#include "base/lines.h"
#include "base/text.h"

static const char *const action_keywords[WIRE_ACTIONS] = {"alloc", "realloc", "free", "map",  "unmap",
                                                          "remap", "execve",  "exit", "abort"};

static void skip_spaces(const char **text)
{
    *text += strspn(*text, " ");
}

static bool take(const char **text, const char *symbol)
{
    skip_spaces(text);
    if (!text_starts_with(*text, symbol))
        return false;
    *text += strlen(symbol);
    return true;
}

static bool name_operand(struct wire_signature *signature, const char **text, struct wire_operand operand,
                         struct error *error)
{
    operand.is_int = take(text, "int ");
    skip_spaces(text);
    size_t length = strcspn(*text, " ,(){}&");
    AUTO_FREE char *name = text_format("%.*s", (int)length, *text);
    bool stores = operand.field && (signature->action == WIRE_ACTION_ALLOCATE ||
                                    (signature->action == WIRE_ACTION_REALLOCATE && signature->block.argument));
    struct wire_operand *place = NULL;

    *text += length;
    if (strcmp(name, "block") == 0)
        place = stores ? &signature->stored : &signature->block;
    else if (strcmp(name, "size") == 0)
        place = &signature->size;
    else if (strcmp(name, "count") == 0)
        place = &signature->count;
    else if (strcmp(name, "alignment") == 0)
        place = &signature->alignment;
    else
        return length || error_set(error, "an argument has no name; write _ for one that does not matter");
    if (place->argument)
        return error_set(error, "two arguments are named '%s'; rename one", name);
    *place = operand;
    return true;
}

static bool parse_argument(struct wire_signature *signature, const char **text, uint8_t argument, struct error *error)
{
    uint8_t field = 0;

    if (!take(text, "{"))
        return name_operand(signature, text, (struct wire_operand){.argument = argument, .field = take(text, "&")},
                            error);
    do {
        if (++field == UINT8_MAX)
            return error_set(error, "a structure has too many fields; leave out those after the last that matters");
        if (!name_operand(signature, text, (struct wire_operand){.argument = argument, .field = field}, error))
            return false;
    } while (take(text, ","));
    return take(text, "}") || error_set(error, "expected ',' or '}' at '%s'; give each field one word", *text);
}

static bool parse_arguments(struct wire_signature *signature, const char **text, struct error *error)
{
    uint8_t argument = 0;

    if (take(text, ")"))
        return true;
    do {
        if (++argument > WIRE_REGISTER_ARGUMENTS + WIRE_STACK_ARGUMENTS)
            return error_set(error, "it has more than %d arguments; leave out those after the last that matters",
                             WIRE_REGISTER_ARGUMENTS + WIRE_STACK_ARGUMENTS);
        if (!parse_argument(signature, text, argument, error))
            return false;
    } while (take(text, ","));
    return take(text, ")") || error_set(error, "expected ',' or ')' at '%s'; give each argument one word", *text);
}

static bool check_operands(const struct wire_signature *signature, struct error *error)
{
    const char *action = action_keywords[signature->action];
    bool allocates = signature->action <= WIRE_ACTION_REALLOCATE;
    bool frees = signature->action == WIRE_ACTION_REALLOCATE || signature->action == WIRE_ACTION_FREE;

    if (allocates && !signature->size.argument && signature->result <= WIRE_RESULT_STATUS)
        return error_set(error, "%s needs an argument named size", action);
    if (frees && !signature->block.argument)
        return error_set(error, "%s needs an argument named block", action);
    if (!frees && signature->block.argument)
        return error_set(error, "%s takes no block; write &block where it stores one, or use realloc", action);
    return signature->result != WIRE_RESULT_STATUS || signature->stored.argument ||
           error_set(error, "'-> status' needs an argument &block");
}

static bool parse_result(struct wire_signature *signature, const char **text, struct error *error)
{
    static const char *const keywords[] = {
        [WIRE_RESULT_STATUS] = "status", [WIRE_RESULT_STRING] = "string", [WIRE_RESULT_BACKING] = "backing"};

    if (take(text, "->")) {
        for (signature->result = WIRE_RESULT_STATUS; !take(text, keywords[signature->result]);)
            if (++signature->result == ARRAY_LENGTH(keywords))
                return error_set(error, "'->' is followed by status, string or backing");
    }
    return !**text || error_set(error, "unexpected '%s' after the arguments", *text + strspn(*text, " "));
}

char *signature_parse(const char *line, struct wire_signature *signature, struct error *error)
{
    *signature = (struct wire_signature){0};
    while (signature->action < WIRE_ACTIONS && !line_take_keyword(&line, action_keywords[signature->action]))
        signature->action++;
    const char *rest = strrchr(line, '(');
    if (signature->action == WIRE_ACTIONS || !rest || rest == line) {
        error_set(error, "write 'alloc FUNCTION(size)', 'realloc FUNCTION(block, size)' or 'free FUNCTION(block)'");
        return NULL;
    }
    int length = (int)(rest - line) - (rest[-1] == ' ');
    rest++;
    if (!parse_arguments(signature, &rest, error) || !parse_result(signature, &rest, error))
        return NULL;
    return check_operands(signature, error) ? text_format("%.*s", length, line) : NULL;
}
