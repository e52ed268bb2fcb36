#include "replay/player_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

#include "base/constants.h"
#include "base/units.h"
#include "replay/protocol.h"

enum { POLL_MS = 10, REMARK_SIZE = 300 };

char *player_find_program(struct error *error)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *path =
        program ? text_format("%.*s" PLAYER_NAME, (int)(basename(program) - program), program) : NULL;

    if (path && access(path, X_OK) == 0)
        return text_copy(path);
    error_set(error, "cannot find " PLAYER_NAME " beside this program; run 'make install' again");
    return NULL;
}

/* If memory runs out, the kernel should kill the player before any other process. */
static void volunteer_for_oom_killer(void)
{
    AUTO_CLOSE int file = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (file >= 0)
        dprintf(file, "1000");
}

static _Noreturn void exec_player(const char *player, const struct variant *variant, int script, int score,
                                  int messages)
{
    int sources[] = {[STDIN_FILENO] = script, [STDOUT_FILENO] = score, [STDERR_FILENO] = messages};

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    volunteer_for_oom_killer();
    /* Move the sources out of the way first: one is 0, 1 or 2 itself if memtrack was started with that closed. */
    for (size_t index = 0; index < ARRAY_LENGTH(sources); index++)
        sources[index] = fcntl(sources[index], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    for (size_t index = 0; index < ARRAY_LENGTH(sources); index++)
        dup2(sources[index], (int)index);
    variant_enter(variant);
    execl(player, player, variant->library, (char *)NULL);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", player, strerror(errno));
    _exit(EXIT_FAILURE);
}

/* Returns what went wrong, or NULL. It counts its sleeps, since the clock would run on under Ctrl-Z. */
static char *supervise(pid_t child, struct player_score *score, int64_t timeout_ms)
{
    uint64_t progress = 0;
    int64_t stalled_ms = 0;
    int status = 0;

    while (waitpid(child, &status, WNOHANG) == 0) {
        if (score->progress != progress) {
            progress = score->progress;
            stalled_ms = 0;
        } else if (stalled_ms > timeout_ms) {
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
            return text_format("hung: no progress for %s; --timeout allows more", duration_format(timeout_ms).text);
        }
        nanosleep(&(struct timespec){.tv_nsec = (long)POLL_MS * NS_PER_MS}, NULL);
        stalled_ms += POLL_MS;
    }
    if (WIFSIGNALED(status))
        return text_format("crashed: signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
    return score->finished ? NULL : text_format("failed: exit status %d", WEXITSTATUS(status));
}

static char *read_first_message(int messages)
{
    char text[REMARK_SIZE] = "";

    if (pread(messages, text, sizeof text - 1, 0) <= 0)
        return NULL;
    const char *line = text + strspn(text, "\n");
    return text_format("%.*s", (int)strcspn(line, "\n"), line);
}

struct player_result player_run(const char *player, const struct script *script, const struct variant *variant,
                                int64_t timeout_ms)
{
    AUTO_CLOSE int messages = memfd_create("messages", MFD_CLOEXEC);
    AUTO_CLOSE int shared = memfd_create("score", MFD_CLOEXEC);
    struct player_score *score = MAP_FAILED;
    struct player_result result = {0};

    if (messages >= 0 && shared >= 0 && ftruncate(shared, sizeof *score) == 0)
        score = mmap(NULL, sizeof *score, PROT_READ, MAP_SHARED, shared, 0);
    pid_t child = score == MAP_FAILED ? -1 : fork();
    if (child == 0)
        exec_player(player, variant, fileno(script->file), shared, messages);
    if (child < 0) {
        result.failure = text_format("not started: %s", strerror(errno));
    } else {
        result.failure = supervise(child, score, timeout_ms);
        result.remark = read_first_message(messages);
        result.figures[MEASURE_ALLOCATOR_NS] = score->allocator_ns;
        result.figures[MEASURE_TOUCH_NS] = score->touch_ns;
        result.figures[MEASURE_PAGE_FAULTS] = score->page_faults;
        result.figures[MEASURE_PEAK_RSS] = score->peak_rss_bytes;
    }
    if (score != MAP_FAILED)
        munmap(score, sizeof *score);
    return result;
}

void player_result_deinit(struct player_result *result)
{
    free(result->failure);
    free(result->remark);
}
