/* Unwinds through destructors twice: for an exception, and for a cancelled thread. */
#include <stdexcept>

#include "tests/programs/scenario.h"

namespace
{

class Guard
{
  public:
    explicit Guard(const char *text) : farewell(text), block(keep(malloc(333))) /* @guard */
    {
    }
    ~Guard()
    {
        free(block);
        say(farewell);
    }

  private:
    const char *farewell;
    void *block;
};

NOINLINE void fail()
{
    Guard guard("destroyed by the exception\n");

    throw std::runtime_error("caught\n");
}

void *wait_to_be_cancelled(void *)
{
    Guard guard("destroyed by the cancellation\n");

    for (;;)
        pause();
}

} // namespace

void plugin_run()
{
    try {
        fail();
    } catch (const std::runtime_error &error) {
        say(error.what());
    }
    pthread_t thread = start_thread(wait_to_be_cancelled, nullptr, 0);
    pthread_cancel(thread);
    CHECK(join_thread(thread) == PTHREAD_CANCELED);
}
