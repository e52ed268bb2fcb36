/* embeds_python LIBPYTHON SCRIPT: opens an interpreter that is a shared library, and runs it. */
#include "scenario.h"

int main(int count, char **arguments)
{
    void *library = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);

    check(library, library ? "" : dlerror(), __FILE__, __LINE__);
    int (*run)(int, char **) = (int (*)(int, char **))dlsym(library, "Py_BytesMain");
    CHECK(run);
    arguments[1] = arguments[0];
    return run(count - 1, arguments + 1);
}
