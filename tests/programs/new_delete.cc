/* Every form of new and delete, and a new of no bytes. */
#include "forms_of_new.h"

int main()
{
    use_every_form_of_new();
    keep(operator new(opaque(0))); /* @empty */
    return 0;
}
