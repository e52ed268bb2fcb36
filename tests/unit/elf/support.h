/* What the tests of whole binaries share. Every function fails the test itself. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/bytes.h"
#include "elf/binary.h"
#include "fixtures/calls.h"

#define FIXTURE(name) FIXTURES "/" name

struct site {
    uint64_t offset;
    struct probe probe;
};

/* Runs a function of a fixture, and gives the place of its probe. */
struct site site_of_call(const char *path, const char *function);
uint64_t offset_of_symbol(const char *path, const char *symbol);

struct binary_identity identity_of(const char *path);
struct binary *try_open(const char *path, const struct binary_identity *identity, struct error *error);
struct binary *open_binary(const char *path);
/* `expected` is NULL where there must be no name. */
void assert_outermost(struct binary *binary, uint64_t offset, const char *expected);

struct buffer read_file(const char *path);
/* Both make the directories on the way, and keep the inode of a file that exists. */
void write_file(const char *path, const void *bytes, size_t size);
void copy_file(const char *from, const char *to);

/* A setup and a teardown that run a test in a new, empty directory. */
int enter_scratch(void **state);
int leave_scratch(void **state);
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)
