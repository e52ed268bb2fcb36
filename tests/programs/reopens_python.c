/* reopens_python LIBPYTHON [CODE]: starts an interpreter, collects its garbage, ends it and closes its library, a few
 * times, while another thread goes on allocating and freeing. With CODE, it runs that too, and keeps the library open.
 */
#include <stdatomic.h>

#include "scenario.h"

enum { ROUNDS = 3 };

static atomic_bool is_over;

static void *churn(void *unused)
{
    while (!is_over) {
        CHURN(10, 1);
        sched_yield();
    }
    return unused;
}

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);

    CHECK(function);
    return function;
}

static void use_interpreter(const char *path, const char *code)
{
    void *library = dlopen(path, RTLD_NOW);

    CHECK(library);
    void (*initialize)(void) = (void (*)(void))find(library, "Py_Initialize");
    int (*run)(const char *) = (int (*)(const char *))find(library, "PyRun_SimpleString");
    int (*finalize)(void) = (int (*)(void))find(library, "Py_FinalizeEx");

    initialize();
    CHECK(run("import gc; cycle = [bytes(1000000)]; cycle.append(cycle); del cycle; gc.collect()") == 0);
    CHECK(!code || run(code) == 0);
    CHECK(finalize() == 0);
    CHECK(code || dlclose(library) == 0);
}

int main(int count, char **arguments)
{
    pthread_t thread;

    CHECK(count == 2 || count == 3);
    CHECK(pthread_create(&thread, NULL, churn, NULL) == 0);
    for (int round = 0; round < ROUNDS; round++)
        use_interpreter(arguments[1], arguments[2]);
    is_over = true;
    CHECK(pthread_join(thread, NULL) == 0);
    return 0;
}
