/* The rules that say which frames allocate on somebody else's behalf, and which component a frame is in.
 * data/wrappers.txt and data/components.txt explain their syntax. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum frame_role {
    ROLE_OWNER, /* it can own an allocation */
    ROLE_WRAPPER,
    ROLE_LOADER, /* an owner too, but never the opener of a module */
    ROLE_MARKER, /* a marker such as "[stack cut]", or a line of Python */
};

enum rule_subject {
    RULE_MODULE,
    RULE_FUNCTION,
    RULE_FILE,
    RULE_UNNAMED,
    RULE_LIBRARY,
    RULE_FRAMEWORK,
    RULE_STARTER,
    RULE_SYSTEM,
    RULE_IMPORT,
    RULE_SUBJECTS
};

struct wrapper_rule {
    enum rule_subject subject;
    enum frame_role role;
    char *glob;
    char *component; /* only in the rules for components, which have no role */
};

struct rule_list {
    VECTOR(struct wrapper_rule);
};

/* All zeros has no rules. */
struct wrappers {
    struct rule_list rules;
    struct rule_list components;
};

void wrappers_add_built_in(struct wrappers *wrappers);
/* Adds the rules in the user's configuration folder and in the file that $MEMTRACK_WRAPPERS names, if there are any. */
bool wrappers_add_configured(struct wrappers *wrappers, struct error *error);
bool wrappers_add_file(struct wrappers *wrappers, const char *path, struct error *error);
/* `origin` names the text in an error. */
bool wrappers_add_text(struct wrappers *wrappers, const char *origin, const char *text, struct error *error);
void wrappers_deinit(struct wrappers *wrappers);

/* Moves past a line's first word if it names a subject, and returns that subject; otherwise RULE_SUBJECTS. */
enum rule_subject rule_take_subject(const char **line);
/* Matches a glob as rules about that subject do. A function's name must have been folded. */
bool rule_matches(enum rule_subject subject, const char *glob, const char *text);

/* The number, from 1, of the last rule that matches a path or a demangled name; 0 if none does. Of the rules that
 * match the parts of one frame, the highest number decides. */
uint32_t wrappers_match(const struct rule_list *rules, enum rule_subject subject, const char *text);

static inline enum frame_role wrappers_role(const struct wrappers *wrappers, uint32_t rule)
{
    return rule ? wrappers->rules.items[rule - 1].role : ROLE_OWNER;
}
