/* Programs that run under a sanitizer or Valgrind. Those replace the allocator and judge every call themselves, so the
 * tracer keeps out of their way and records nothing. */
#pragma once

/* A sanitizer's shared runtime must be the first library, but LD_PRELOAD has put the tracer there. So this executes the
 * program again with the runtime in front, before any of its code has run. In that second run, it restores the old
 * value of LD_PRELOAD for the program's children. */
void other_tools_put_first(char *const *arguments, char **environment);

/* Returns why the process is not to be traced, or NULL. */
const char *other_tools_find(void);
