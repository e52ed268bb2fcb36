#include "daemon/cli/actions.h"

#include "daemon/server/control.h"

#define RUN_USAGE "memtrackd run [-o FILE | --socket PATH] [OPTIONS] [--] COMMAND [ARG...]\n"
#define SERVE_USAGE "memtrackd serve [-o FILE] [--socket PATH] [OPTIONS]\n"
#define RUN_EXAMPLES                                                             \
    "Examples:\n"                                                                \
    "  memtrackd run -o run.db -- python3 train.py\n"                            \
    "  memtrack hotspots run.db --by module      which library allocates most\n" \
    "  memtrack leaks run.db                     what is lost or keeps growing\n"

const struct action_spec action_specs[ACTION_COUNT] = {
    [ACTION_NONE] =
        {
            .name = "",
            .program = "memtrackd",
            .opening = "Usage: " RUN_USAGE "       " SERVE_USAGE "\n"
                       "Records every allocation, with its stack, in a SQLite file: 'run' for one command and its\n"
                       "children, and 'serve' for any number of programs. 'memtrack attach PID' records a process\n"
                       "that is already running.\n",
            .closing = RUN_EXAMPLES "\n'memtrackd run --help' and 'memtrackd serve --help' say more.\n",
            .failure = EXIT_OWN_FAILURE,
        },
    [ACTION_RUN] =
        {
            .name = "run",
            .program = "memtrackd",
            .opening =
                "Usage: " RUN_USAGE "\n"
                "Runs COMMAND and records every allocation of it and its children, with stacks, in a SQLite file.\n",
            .closing = RUN_EXAMPLES
            "\n"
            "It exits as COMMAND did (128 + the signal if that was killed), or with 125 if memtrackd itself\n"
            "failed, 126 if COMMAND cannot be run, and 127 if COMMAND was not found.\n",
            .failure = EXIT_OWN_FAILURE,
        },
    [ACTION_SERVE] =
        {
            .name = "serve",
            .program = "memtrackd",
            .opening = "Usage: " SERVE_USAGE "\n"
                       "Records any number of programs in one file, and adds to it if it exists. It stays in the\n"
                       "foreground until SIGTERM or Ctrl-C. The default socket is $XDG_RUNTIME_DIR/memtrack/socket.\n",
            .closing = "Examples:\n"
                       "  memtrackd serve -o all.db --socket ~/memtrack/socket &\n"
                       "  memtrackd run --socket ~/memtrack/socket -- python3 train.py\n"
                       "  memtrack attach 4242 --socket ~/memtrack/socket\n"
                       "  memtrack summary all.db\n",
            .failure = EXIT_OWN_FAILURE,
        },
    [ACTION_ATTACH] =
        {
            .name = "attach",
            .program = "memtrack",
            .opening = "Usage: memtrack attach PID [-o FILE | --socket PATH] [--duration TIME] [OPTIONS]\n\n"
                       "Records a running process, its descendants that run the same program, and the children\n"
                       "that they fork, until the duration ends, the process ends, or Ctrl-C. Then it restores\n"
                       "their code. With --socket and no duration it returns at once, and 'memtrack detach' ends\n"
                       "the recording.\n",
            .closing = "Examples:\n"
                       "  memtrack attach 4242 --duration 60s -o server.db\n"
                       "  memtrack attach $(pgrep -of serve.py)\n",
            .failure = EXIT_WRONG_CALL,
        },
    [ACTION_DETACH] =
        {
            .name = "detach",
            .program = "memtrack",
            .opening = "Usage: memtrack detach PID [OPTIONS]\n\n"
                       "Stops recording a process and restores its code. The process goes on.\n",
            .closing = "Examples:\n"
                       "  memtrack detach 4242 --children\n",
            .failure = EXIT_WRONG_CALL,
        },
};
