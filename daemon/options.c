#include "daemon/options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#define SEE_HELP "see 'memtrackd --help'"

enum { OPTION_FORCE = 256, OPTION_TRANSPORT, OPTION_NO_CHILDREN, OPTION_SELF_CHECK, OPTION_VERSION };

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"force", no_argument, NULL, OPTION_FORCE},
    {"transport", required_argument, NULL, OPTION_TRANSPORT},
    {"no-children", no_argument, NULL, OPTION_NO_CHILDREN},
    {"self-check", no_argument, NULL, OPTION_SELF_CHECK},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

void options_print_help(void)
{
    fputs("Usage: memtrackd run [-o FILE] [OPTIONS] [--] COMMAND [ARG...]\n"
          "\n"
          "Runs COMMAND and records every allocation of it and its children, with stacks, in a SQLite file.\n"
          "\n"
          "Options:\n"
          "  -o, --output FILE   where to record (default: memtrack.PROGRAM.PID.db)\n"
          "      --force         replace FILE if it exists\n"
          "      --no-children   record only COMMAND's own process\n"
          "      --transport T   'shared' memory (the default), or a 'stream' on the socket\n"
          "      --self-check    compare every stack with plain libunwind's (slow)\n"
          "  -q, --quiet         print only errors and warnings\n"
          "  -h, --help          show this help\n"
          "      --version       show the version\n"
          "\n"
          "Examples:\n"
          "  memtrackd run -o run.db -- python3 train.py\n"
          "  memtrack hotspots run.db --by module      which library allocates most\n"
          "  memtrack leaks run.db                     what was still live at the end\n"
          "\n"
          "It exits as COMMAND did (128 + the signal if that was killed), or with 125 if memtrackd itself\n"
          "failed, 126 if COMMAND cannot be run, and 127 if COMMAND was not found.\n",
          stdout);
}

static bool parse_transport(struct options *options, const char *name, struct error *error)
{
    if (strcmp(name, "shared") != 0 && strcmp(name, "stream") != 0)
        return error_set(error, "there is no transport '%s'; use 'shared' or 'stream'", name);
    options->transport = strcmp(name, "stream") == 0 ? WIRE_TRANSPORT_STREAM : WIRE_TRANSPORT_SHARED;
    return true;
}

static bool apply_option(struct options *options, int option, const char *word, struct error *error)
{
    switch (option) {
    case 'o':
        options->output = optarg;
        return *optarg || error_set(error, "the name after -o is empty; give the file to record in");
    case OPTION_FORCE:
        return options->force = true;
    case OPTION_TRANSPORT:
        return parse_transport(options, optarg, error);
    case OPTION_NO_CHILDREN:
        return options->no_children = true;
    case OPTION_SELF_CHECK:
        return options->self_check = true;
    case 'q':
        return options->quiet = true;
    case 'h':
    case OPTION_VERSION:
        options->action = option == 'h' ? ACTION_HELP : ACTION_VERSION;
        return true;
    case ':':
        return error_set(error, "%s needs a value; " SEE_HELP, word);
    default:
        return error_set(error, "unknown option '%s'; " SEE_HELP, word);
    }
}

static bool parse_action(struct options *options, const char *word, struct error *error)
{
    if (strcmp(word, "run") == 0)
        options->action = ACTION_RUN;
    else if (strcmp(word, "--version") == 0)
        options->action = ACTION_VERSION;
    else if (strcmp(word, "--help") != 0 && strcmp(word, "-h") != 0 && strcmp(word, "help") != 0)
        return error_set(error, "unknown %s '%s'; try 'memtrackd run -- COMMAND', or " SEE_HELP,
                         word[0] == '-' ? "option" : "command", word);
    return true;
}

bool options_parse(struct options *options, int count, char **arguments, struct error *error)
{
    *options = (struct options){.action = ACTION_HELP};
    if (count < 2)
        return error_set(error, "nothing to do; try 'memtrackd run -- COMMAND', or " SEE_HELP);
    if (!parse_action(options, arguments[1], error))
        return false;
    optind = 2;
    while (options->action == ACTION_RUN && optind < count) {
        const char *word = arguments[optind];
        int option = getopt_long(count, arguments, "+:o:qh", long_options, NULL);

        if (option == -1)
            break;
        if (!apply_option(options, option, word, error))
            return false;
    }
    options->command = arguments + optind;
    return options->action != ACTION_RUN || optind < count ||
           error_set(error, "no command to run; try 'memtrackd run -- COMMAND'");
}
