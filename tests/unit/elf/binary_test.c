#include "support.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "tests/unit/base/unit.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FORMAT_TEST(name)                                           \
    {                                                               \
        "test_format " name, test_format, NULL, NULL, FIXTURE(name) \
    }

/* The layout of the assembly in calls.c. */
enum { SIZELESS_SIZE = 16, SIZED_SIZE = 16, SHORT_ONE_SIZE = 8 };

static void assert_matches(const char *text, const char *pattern)
{
    if (!text || fnmatch(pattern, text, 0) != 0)
        fail_msg("%s does not match %s", text ? text : "(none)", pattern);
}

static void assert_frames(struct binary *binary, struct site site, const char *file, const char *const *patterns)
{
    struct source_frame frames[MAX_INLINE_DEPTH];
    size_t count = binary_lookup(binary, site.offset, frames);

    assert_int_equal(count, site.probe.line_count);
    for (size_t index = 0; index < count; index++, patterns++) {
        if (!*patterns) {
            fail_msg("%s is one frame too many", frames[index].function);
            return;
        }
        assert_matches(frames[index].function, *patterns);
        assert_matches(frames[index].file, file);
        assert_int_equal(access(frames[index].file, R_OK), 0);
        assert_int_equal(frames[index].line, site.probe.lines[count - 1 - index]);
    }
    assert_null(*patterns);
}

static void assert_full_information(const char *path, const char *runnable)
{
    const char *c_file = "/*/fixtures/calls.c";
    const char *cxx_file = "/*/fixtures/members.cc";
    struct binary *binary = open_binary(path);

    for (int round = 0; round < 2; round++) {
        assert_frames(binary, site_of_call(runnable, "call_inlined"), c_file, NAMES("inner", "middle", "call_inlined"));
        assert_frames(binary, site_of_call(runnable, "call_private"), c_file, NAMES("private_helper"));
        assert_frames(binary, site_of_call(runnable, "call_aliased"), c_file, NAMES("call_aliased"));
        assert_frames(binary, site_of_call(runnable, "call_split"), c_file, NAMES("call_split"));
        assert_frames(binary, site_of_call(runnable, "call_members"), cxx_file,
                      NAMES("shop::Basket<int>::add(probe\\*)", "shop::(anonymous namespace)::Till::ring*",
                            "shop::checkout<int>(probe\\*)"));
        assert_frames(binary, site_of_call(runnable, "call_lambda"), cxx_file,
                      NAMES("call_lambda::*::operator()*", "call_lambda"));
    }
    assert_outermost(binary, 0, NULL);
    assert_outermost(binary, UINT64_MAX, NULL);
    assert_true(binary_is_unchanged(binary));
    binary_close(binary);
}

static void assert_only_exported_names(const char *path, const char *runnable)
{
    struct binary *binary = open_binary(path);

    assert_outermost(binary, site_of_call(runnable, "call_inlined").offset, "call_inlined");
    assert_outermost(binary, site_of_call(runnable, "call_aliased").offset, "call_aliased");
    assert_outermost(binary, site_of_call(runnable, "call_private").offset, NULL);
    assert_outermost(binary, offset_of_symbol(runnable, "sizeless"), NULL);
    binary_close(binary);
}

static void test_format(void **state)
{
    assert_full_information(*state, *state);
}

static void test_dwz(void **state)
{
    (void)state;
    if (access(FIXTURE("dwz.common"), R_OK) != 0)
        skip_for_missing("dwz");
    assert_full_information(FIXTURE("dwz.so"), FIXTURE("dwz.so"));

    copy_file(FIXTURE("dwz.so"), "alone.so");
    struct binary *binary = open_binary("alone.so");
    assert_outermost(binary, site_of_call(FIXTURE("dwz.so"), "call_inlined").offset, "call_inlined");
    binary_close(binary);
}

static void test_dynsym_names_nothing_outside_a_symbol(void **state)
{
    (void)state;
    assert_only_exported_names(FIXTURE("dynsym.so"), FIXTURE("dynsym.so"));
}

static void test_symtab(void **state)
{
    const char *path = FIXTURE("symtab.so");
    struct binary *binary = open_binary(path);
    struct source_frame frames[MAX_INLINE_DEPTH];
    uint64_t sizeless = offset_of_symbol(path, "sizeless");
    uint64_t sized = offset_of_symbol(path, "sized");

    (void)state;
    assert_int_equal(binary_lookup(binary, site_of_call(path, "call_inlined").offset, frames), 1);
    assert_null(frames[0].file);
    assert_int_equal(frames[0].line, 0);
    assert_outermost(binary, site_of_call(path, "call_private").offset, "private_helper");
    assert_outermost(binary, sizeless + SIZELESS_SIZE - 1, "sizeless");
    assert_outermost(binary, sized, "sized");
    assert_outermost(binary, sized + SIZED_SIZE - 1, "sized");
    assert_outermost(binary, sized + SIZED_SIZE, "short_one");
    assert_outermost(binary, sized + SIZED_SIZE + SHORT_ONE_SIZE, NULL);
    binary_close(binary);
}

static void test_debug_file_places(void **state)
{
    AUTO_FREE char *path = text_format("%s/lib/linked.so", (char *)*state);
    AUTO_FREE char *mirrored = text_format("second%s/lib/linked.debug", (char *)*state);
    const char *places[] = {"lib/linked.debug", "lib/.debug/linked.debug", mirrored,
                            "second/.build-id/ab/cdef0123456789.debug"};

    setenv("MEMTRACK_DEBUG_DIRS", "first::second", 1);
    copy_file(FIXTURE("linked.so"), path);
    assert_only_exported_names(path, FIXTURE("linked.so"));
    for (size_t index = 0; index < ARRAY_LENGTH(places); index++) {
        copy_file(FIXTURE("checksummed.debug"), places[index]);
        assert_only_exported_names(path, FIXTURE("linked.so"));
        copy_file(FIXTURE("dwarf5.so"), places[index]);
        assert_only_exported_names(path, FIXTURE("linked.so"));
        copy_file(FIXTURE("linked.debug"), places[index]);
        assert_full_information(path, FIXTURE("linked.so"));
        assert_int_equal(unlink(places[index]), 0);
    }
}

static void test_debug_file_beside_the_target_of_a_link(void **state)
{
    (void)state;
    assert_int_equal(symlink(FIXTURE("linked.so"), "link.so"), 0);
    assert_int_equal(mkfifo("linked.debug", S_IRWXU), 0);
    assert_full_information("link.so", FIXTURE("linked.so"));
}

static void test_debug_file_with_wrong_checksum(void **state)
{
    CLEANUP(buffer_deinit) struct buffer contents = read_file(FIXTURE("checksummed.debug"));

    (void)state;
    buffer_put(&contents, "", 1);
    write_file("checksummed.debug", contents.items, contents.count);
    copy_file(FIXTURE("checksummed.so"), "checksummed.so");
    assert_only_exported_names("checksummed.so", FIXTURE("checksummed.so"));
}

static void test_image_is_copied(void **state)
{
    struct buffer contents = read_file(FIXTURE("dynsym.so"));
    struct error error;
    struct binary *binary = binary_open_image(contents.items, contents.count, &error);

    (void)state;
    buffer_deinit(&contents);
    assert_non_null(binary);
    assert_outermost(binary, offset_of_symbol(FIXTURE("dynsym.so"), "sized"), "sized");
    assert_true(binary_is_unchanged(binary));
    binary_close(binary);
    assert_null(binary_open_image("", 0, &error));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FORMAT_TEST("dwarf4.so"),
        FORMAT_TEST("dwarf5.so"),
        FORMAT_TEST("lto.so"),
        FORMAT_TEST("no_aranges.so"),
        FORMAT_TEST("partial_aranges.so"),
        FORMAT_TEST("compressed.so"),
        FORMAT_TEST("zdebug.so"),
        FORMAT_TEST("linked.so"),
        FORMAT_TEST("checksummed.so"),
        SCRATCH_TEST(test_dwz),
        cmocka_unit_test(test_dynsym_names_nothing_outside_a_symbol),
        cmocka_unit_test(test_symtab),
        SCRATCH_TEST(test_debug_file_places),
        SCRATCH_TEST(test_debug_file_beside_the_target_of_a_link),
        SCRATCH_TEST(test_debug_file_with_wrong_checksum),
        cmocka_unit_test(test_image_is_copied),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
