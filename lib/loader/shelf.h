/* The files that have been read, each once, and the knowledge with which they are judged. Files are only ever read:
 * nothing here maps one or runs it. */
#pragma once

#include "hooks/rules.h"
#include "loader/knowledge.h"
#include "loader/object.h"

struct shelf {
    struct knowledge knowledge;
    struct hook_rules rules;
    VECTOR(struct object *) objects;
};

void shelf_init(struct shelf *shelf);
void shelf_deinit(struct shelf *shelf);

/* The loader searches on past a file that is absent or foreign, and gives up at one that is unusable. */
enum file_fault { FILE_ABSENT, FILE_FOREIGN, FILE_UNUSABLE };

struct file_error {
    enum file_fault fault;
    struct error error; /* the cause alone */
};

/* Takes the descriptor, which is -1 with errno set if the file could not be opened. The shelf owns the result. */
const struct object *shelf_read(struct shelf *shelf, int descriptor, const char *path, struct file_error *failure);
/* `path` means what it does to the process `pid`, or to this one if that is 0. */
const struct object *shelf_open(struct shelf *shelf, int32_t pid, const char *path, struct file_error *failure);
