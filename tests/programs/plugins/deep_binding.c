#include "tests/programs/scenario.h"

/* The host has one too, which wins unless the plugin is opened with RTLD_DEEPBIND. */
const char *whose_name(void);
const char *whose_name(void)
{
    return "the plugin's\n";
}

void plugin_run(void)
{
    free(keep(strdup("x"))); /* @strdup */
    LEAK(LEAKS, 49);         /* @leak */
    say(whose_name());
}
