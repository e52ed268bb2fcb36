/* Files that are not what the process loaded, that change while open, or that are malformed. */
#include "support.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define COPY "copy.so"

enum { CODE_SPAN = 512, LOOKUP_STEP = 7, TRUNCATION_STEP = 251, CORRUPTION_ROUNDS = 1000, BYTES_PER_ROUND = 12 };

static const struct binary_identity fixed_identity = {
    .build_id_size = 8,
    .build_id = {0xab, 0xcd, 0xef, 0x01, 0x23, 0x45, 0x67, 0x89},
};

static void assert_refused(const char *path, struct binary_identity identity, const char *cause)
{
    struct error error;
    int descriptor = open(path, O_RDONLY | O_NONBLOCK);

    assert_null(binary_open(descriptor, path, &identity, &error));
    assert_int_equal(fcntl(descriptor, F_GETFD), -1);
    if (!strstr(error.message, cause) || !strstr(error.message, path) || strchr(error.message, '\n'))
        fail_msg("expected \"%s\" in \"%s\"", cause, error.message);
}

static void look_around(struct binary *binary, uint64_t middle)
{
    struct source_frame frames[MAX_INLINE_DEPTH];

    for (uint64_t offset = middle - CODE_SPAN; offset < middle + CODE_SPAN; offset += LOOKUP_STEP) {
        size_t count = binary_lookup(binary, offset, frames);

        for (size_t index = 0; index < count; index++)
            assert_true(!frames[index].function || strlen(frames[index].function) > 0);
    }
}

static void test_build_id_decides(void **state)
{
    struct error error;
    struct binary_identity identity = fixed_identity;

    (void)state;
    identity.inode = 1;
    struct binary *binary = try_open(FIXTURE("fixed_build_id.so"), &identity, &error);
    assert_non_null(binary);
    binary_close(binary);
    assert_refused(FIXTURE("dwarf5.so"), identity, "build id differs");
    assert_refused(FIXTURE("no_build_id.so"), identity, "build id differs");
    identity.build_id_size = UINT32_MAX;
    assert_refused(FIXTURE("fixed_build_id.so"), identity, "build id differs");
}

static void test_status_decides_without_a_build_id(void **state)
{
    const char *path = FIXTURE("no_build_id.so");
    struct binary_identity identity = identity_of(path);

    (void)state;
    identity.modified_ns++;
    assert_refused(path, identity, "modification time differs");
    identity.size++;
    assert_refused(path, identity, "size differs");
    identity.inode++;
    assert_refused(path, identity, "inode differs");
    identity.inode = 0;
    assert_refused(path, identity, "cannot be verified");
}

static void test_foreign_files(void **state)
{
    CLEANUP(buffer_deinit) struct buffer contents = read_file(FIXTURE("dwarf5.so"));

    (void)state;
    write_file("script", "#!/bin/sh\n", strlen("#!/bin/sh\n"));
    assert_refused("script", identity_of("script"), "not an ELF file");
    assert_int_equal(mkfifo("fifo", S_IRWXU), 0);
    assert_refused("fifo", identity_of("fifo"), "not a regular file");
    assert_refused(".", identity_of("."), "not a regular file");
    assert_refused("missing", fixed_identity, "cannot read");
    contents.items[EI_CLASS] ^= ELFCLASS32 ^ ELFCLASS64;
    write_file(COPY, contents.items, contents.count);
    assert_refused(COPY, identity_of(COPY), "word size");
}

static void test_replacing_changes_nothing(void **state)
{
    (void)state;
    copy_file(FIXTURE("dwarf5.so"), COPY);
    struct binary *binary = open_binary(COPY);
    copy_file(FIXTURE("dynsym.so"), "new.so");
    assert_int_equal(rename("new.so", COPY), 0);
    assert_outermost(binary, site_of_call(FIXTURE("dwarf5.so"), "call_private").offset, "private_helper");
    assert_true(binary_is_unchanged(binary));
    binary_close(binary);
}

static void test_rewriting_with_the_same_size_and_time(void **state)
{
    CLEANUP(buffer_deinit) struct buffer contents = read_file(FIXTURE("dwarf5.so"));
    struct stat before;

    (void)state;
    write_file(COPY, contents.items, contents.count);
    struct binary *binary = open_binary(COPY);
    assert_int_equal(stat(COPY, &before), 0);
    memset(contents.items, 0, contents.count);
    write_file(COPY, contents.items, contents.count);
    assert_int_equal(utimensat(AT_FDCWD, COPY, (struct timespec[]){before.st_atim, before.st_mtim}, 0), 0);
    assert_false(binary_is_unchanged(binary));
    binary_close(binary);
}

static void test_truncation_while_open(void **state)
{
    CLEANUP(buffer_deinit) struct buffer contents = read_file(FIXTURE("compressed.so"));
    uint64_t code = offset_of_symbol(FIXTURE("compressed.so"), "call_inlined");

    (void)state;
    for (size_t size = 0; size < contents.count; size += TRUNCATION_STEP) {
        write_file(COPY, contents.items, contents.count);
        struct binary *unused = open_binary(COPY);
        struct binary *used = open_binary(COPY);

        assert_outermost(used, code, "call_inlined");
        assert_int_equal(truncate(COPY, (off_t)size), 0);
        look_around(unused, code);
        look_around(used, code);
        assert_false(binary_is_unchanged(unused));
        binary_close(unused);
        binary_close(used);
    }
}

static void test_corruption(void **state)
{
    const char *paths[] = {FIXTURE("dwarf4.so"), FIXTURE("no_aranges.so"), FIXTURE("lto.so"), FIXTURE("compressed.so")};
    unsigned seed = 1;
    struct error error;

    (void)state;
    for (unsigned round = 0; round < CORRUPTION_ROUNDS; round++) {
        const char *path = paths[round % ARRAY_LENGTH(paths)];
        CLEANUP(buffer_deinit) struct buffer contents = read_file(path);

        for (unsigned count = 0; count < BYTES_PER_ROUND; count++) {
            size_t place = (size_t)rand_r(&seed) % contents.count;

            contents.items[place] = (uint8_t)rand_r(&seed);
        }
        struct binary *binary = binary_open_image(contents.items, contents.count, &error);
        if (binary)
            look_around(binary, offset_of_symbol(path, "call_inlined"));
        binary_close(binary);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_build_id_decides),
        cmocka_unit_test(test_status_decides_without_a_build_id),
        SCRATCH_TEST(test_foreign_files),
        SCRATCH_TEST(test_replacing_changes_nothing),
        SCRATCH_TEST(test_rewriting_with_the_same_size_and_time),
        SCRATCH_TEST(test_truncation_while_open),
        cmocka_unit_test(test_corruption),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
