#include "process/output_path.h"

#include <sys/stat.h>

#include "base/text.h"
#include "process/proc.h"

bool output_path_check(const char *pattern, struct error *error)
{
    for (const char *next = strchr(pattern, '%'); next; next = strchr(next + 2, '%'))
        if (!next[1] || !strchr("hpr%", next[1]))
            return error_set(error,
                             "-o: '%.2s' in %s means nothing; write %%h for the host, %%p for the pid, %%r for "
                             "the rank, or %%%% for %%",
                             next, pattern);
    return true;
}

/* A process chooses its own name, so a slash in the name must not lead to another folder. */
static char *make_default(const char *program, int32_t pid)
{
    char *path = text_format("memtrack.%s.%d.db", program, pid);

    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash, '/'))
        *slash = '_';
    return path;
}

char *output_path_make(const char *pattern, const char *program, int32_t pid)
{
    if (!pattern)
        return make_default(program, pid);
    char *path = text_copy("");
    for (const char *next = pattern; *next; next++) {
        bool is_field = *next == '%';

        if (is_field)
            next++;
        if (!is_field || *next == '%') {
            text_append(&path, "", "%c", *next);
        } else if (*next == 'h') {
            text_append(&path, "", "%s", proc_host());
        } else {
            int32_t number = *next == 'p' ? pid : proc_rank(pid);

            /* A process that no launcher gave a rank counts as rank 0. */
            text_append(&path, "", "%d", number < 0 ? 0 : number);
        }
    }
    return path;
}

void output_path_explain(const char *pattern, const char *path, int32_t pid, struct error *error)
{
    struct error cause = *error;
    struct stat status;
    bool names_rank = pattern && strstr(pattern, "%r");
    bool has_rank = proc_rank(pid) >= 0;

    if (lstat(path, &status) != 0)
        return;
    if (has_rank && !names_rank)
        error_set(error, "%s. Each rank needs a file of its own, as with -o 'rank%%r.db'", cause.message);
    else if (names_rank && !has_rank)
        error_set(error, "%s. No launcher gave this process a rank, so %%r is 0; set RANK, or use -o '%%h.%%p.db'",
                  cause.message);
}
