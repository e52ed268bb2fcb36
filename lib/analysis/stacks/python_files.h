/* Decides whose code each Python file of a recording is: the user's own, an installed application's, or a library's.
 *
 * A path says only whether a file is installed. Which installed package is the application is read from the stacks: it
 * is the one that a console script, `python -m` or a server was told to start. */
#pragma once

#include "analysis/stacks/wrappers.h"
#include "store/stacks.h"

enum python_origin {
    PYTHON_NONE,        /* the address is not a line of Python */
    PYTHON_IMPORTER,    /* the machinery of `import` */
    PYTHON_LIBRARY,     /* the standard library, or a file that one of the user's `library` rules names */
    PYTHON_LAUNCHER,    /* a script that does nothing but start an installed package */
    PYTHON_FRAMEWORK,   /* an installed package that runs other people's code, such as a server */
    PYTHON_PACKAGE,     /* any other installed package */
    PYTHON_NO_FILE,     /* a name like <string>: the user's -c, or a method that dataclasses wrote */
    PYTHON_APPLICATION, /* an installed package that was started as the program */
    PYTHON_OWN,
};

struct python_file {
    enum python_origin origin;
    uint32_t package; /* equal numbers mean the same top-level package or module; 0 if it is not installed */
};

/* Returns the file of each address, by the address's id. The caller frees the array. */
struct python_file *python_files_classify(const struct stack_tree *stacks, const struct wrappers *wrappers);

/* Whether a function is named as the entry point of a program is. */
bool python_is_entry_point(const char *function);
