/* The parts of a Python object: the arrays, tables and buffers outside its own block that it alone points to. */
#pragma once

#include "snapshot/python/objects.h"

enum python_part_kind {
    PART_TABLE,  /* its references are visited as the object's */
    PART_DATA,   /* numbers or text */
    PART_OPAQUE, /* the object keeps it, but it is read as any other block is: a shared table, or one of unknown form */
};

struct python_part {
    uint64_t address; /* a short header may come before this */
    uint64_t size;
    enum python_part_kind kind;
};

typedef void python_part_visitor(void *context, struct python_part part);

/* An object in a guessed block is visited as a part of itself too, because other guessed blocks may have some of it. */
void python_parts_visit(const struct python_object *object, python_part_visitor *visit, void *context);

/* The field that points to the table of a list, a dict or a set; 0 for any other type. */
unsigned python_table_field(const struct python_type *type);
/* Reads the source's regions again if they do not have all of that table. It does so only a few times in a snapshot. */
void python_table_make_readable(const struct python_object *container);

/* A deque has its items in a chain of blocks, each with a link at either end. */
enum { DEQUE_FIRST_BLOCK = 24, DEQUE_FIRST_INDEX = 40, DEQUE_BLOCK_ITEMS = 64, DEQUE_NEXT_BLOCK = 520 };

/* An OrderedDict has a node for each key, with a second reference to it. A table has the nodes, with gaps. */
enum { ORDERED_DICT_NODES = 64, ORDERED_DICT_NODES_LENGTH = 72, ORDERED_DICT_NODE_SIZE = 32 };
