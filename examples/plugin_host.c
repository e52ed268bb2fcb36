/* A program that hands requests to a plugin, as Python hands work to a framework. scripts/quickstart records it. */
#include <dlfcn.h>
#include <stdio.h>

enum { REQUESTS = 1000 };

int main(int count, char **arguments)
{
    if (count != 2) {
        fputs("usage: plugin-host PLUGIN\n", stderr);
        return 2;
    }
    void *plugin = dlopen(arguments[1], RTLD_NOW);
    unsigned (*handle_request)(unsigned) = plugin ? dlsym(plugin, "handle_request") : NULL;
    unsigned checksum = 0;

    if (!handle_request) {
        fprintf(stderr, "plugin-host: %s\n", dlerror());
        return 1;
    }
    for (unsigned request = 0; request < REQUESTS; request++)
        checksum += handle_request(request);
    printf("handled %d requests, checksum %u\n", REQUESTS, checksum);
    dlclose(plugin);
    return 0;
}
