/* Follows its arguments: open PATH, open-global PATH, open-deep PATH, run, wait, close, delete, replace PATH, overwrite
 * PATH. The last three change the file of the plugin that was opened last. */
#include <fcntl.h>
#include <sys/sendfile.h>

#include "scenario.h"

static void overwrite(const char *path, const char *source_path)
{
    int source = open(source_path, O_RDONLY);
    int target = open(path, O_WRONLY | O_TRUNC);

    CHECK(sendfile(target, source, NULL, INT32_MAX) > 0);
    close(source);
    close(target);
}

int main(int count, char **arguments)
{
    const char *path = "";
    void *plugin = NULL;

    for (int index = 1; index < count; index++) {
        const char *verb = arguments[index];

        if (is(verb, "open")) {
            path = arguments[++index];
            plugin = open_plugin(path);
        } else if (is(verb, "open-global")) {
            CHECK(dlopen(arguments[++index], RTLD_NOW | RTLD_GLOBAL)); /* @open-global */
        } else if (is(verb, "open-deep")) {
            plugin = dlopen(arguments[++index], RTLD_NOW | RTLD_DEEPBIND);
        } else if (is(verb, "run")) {
            run_plugin(plugin);
        } else if (is(verb, "wait")) {
            wait_for_test();
        } else if (is(verb, "close")) {
            CHECK(plugin && dlclose(plugin) == 0);
        } else if (is(verb, "delete")) {
            CHECK(unlink(path) == 0);
        } else if (is(verb, "replace")) {
            CHECK(rename(arguments[++index], path) == 0);
        } else {
            CHECK(is(verb, "overwrite"));
            overwrite(path, arguments[++index]);
        }
    }
    return 0;
}
