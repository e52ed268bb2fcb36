/* Programs that run under a sanitizer or Valgrind. Those replace the allocator and judge every call themselves, so the
 * tracer keeps out of their way and records nothing. */
#pragma once

/* A sanitizer's shared runtime must come before every other library, and LD_PRELOAD has put the tracer there. So this
 * starts the program again with the runtime in front, and the second time gives LD_PRELOAD its old value back for the
 * program's children. None of the program's code has run yet. */
void other_tools_put_first(char *const *arguments, char **environment);

/* Returns why the process is not to be traced, or NULL. */
const char *other_tools_find(void);
