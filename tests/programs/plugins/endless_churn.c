#include "../scenario.h"

void plugin_run(void)
{
    for (;;)
        CHURN(1, 48);
}
