/* Whether the name of an option, a variable, a header or a key of JSON says that its value is a secret. */
#pragma once

#include <stddef.h>

enum secrecy {
    SECRECY_NONE,     /* --max-tokens, --password-file */
    SECRECY_POSSIBLE, /* --foo-key, which may be a credential or the name of a column */
    SECRECY_LIKELY,   /* --token, --pass */
    SECRECY_CERTAIN,  /* --password, --api-key */
};

/* `name` includes any dashes that it begins with. */
enum secrecy secret_name_judge(const char *name, size_t length);
