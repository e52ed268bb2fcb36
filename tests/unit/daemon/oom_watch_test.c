/* Cgroups of both versions, as folders of plain files. */
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/inspect/oom_watch.h"
#include "process/proc.h"
#include "process/timebase.h"
#include "tests/unit/base/unit.h"

static char top[] = "/tmp/memtrack test.XXXXXX";
static const char *membership;
static int64_t now_ms;

/* These two stand in for the clock and for /proc. */
int64_t timebase_now_ms(void)
{
    return now_ms += 1000;
}

char *proc_read(int32_t pid, const char *name, size_t *size)
{
    const char *suffix = strchr(top, ' ') + 1;

    (void)pid;
    if (size)
        *size = 0;
    if (strcmp(name, "cgroup") == 0)
        return text_copy(membership);
    return text_format("20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                       "21 20 0:30 / /tmp/memtrack\\040%s/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                       "22 20 0:31 /docker/abc /tmp/memtrack\\040%s/v1 rw shared:5 - cgroup cgroup rw,memory\n"
                       "23 20 0:32 / /tmp/memtrack\\040%s/v2 rw - cgroup2 cgroup2 rw,nsdelegate\n",
                       suffix, suffix, suffix);
}

static void write_file(const char *name, const char *text)
{
    AUTO_FREE char *path = text_format("%s/%s", top, name);

    for (char *slash = path + strlen(top); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void set_kills(const char *name, int kills)
{
    AUTO_FREE char *text = strstr(name, "events")
                               ? text_format("low 0\nhigh 0\nmax 31\noom 9\noom_kill %d\noom_group_kill 7\n", kills)
                               : text_format("oom_kill_disable 0\nunder_oom 0\noom_kill %d\n", kills);

    write_file(name, text);
}

#define WATCH(name, lines)                                 \
    CLEANUP(oom_watch_deinit) struct oom_watch name = {0}; \
    membership = (lines);                                  \
    oom_watch_poll(&(name), 1)

TEST(version_1_is_found_through_a_mount_of_part_of_the_tree)
{
    set_kills("v1/job/memory.oom_control", 2);
    write_file("v1/job/memory.limit_in_bytes", "9223372036854771712\n");
    write_file("v1/memory.limit_in_bytes", "1048576\n");
    WATCH(watch, "5:cpu,cpuacct:/\n4:memory:/docker/abc/job\n0::/\n");
    assert_int_equal(oom_watch_find_killer(&watch, 1), KILLER_OTHER);
    set_kills("v1/job/memory.oom_control", 3);
    assert_int_equal(oom_watch_find_killer(&watch, 1), KILLER_OOM);
    assert_int_equal(watch.limit_bytes, 1048576);
}

TEST(version_2_counts_a_cgroup_without_the_controller_with_its_parent)
{
    set_kills("v2/a/memory.events", 0);
    write_file("v2/a/memory.max", "max\n");
    write_file("v2/a/leaf/cgroup.procs", "");
    WATCH(watch, "0::/a/leaf\n");
    set_kills("v2/a/memory.events", 1);
    assert_int_equal(oom_watch_find_killer(&watch, 1), KILLER_OOM);
    assert_int_equal(watch.limit_bytes, 0);
}

TEST(one_kill_is_put_down_to_one_process)
{
    set_kills("v2/b/memory.events", 0);
    WATCH(first, "0::/b\n");
    WATCH(second, "0::/b\n");
    WATCH(third, "0::/b\n");
    set_kills("v2/b/memory.events", 1);
    assert_int_equal(oom_watch_find_killer(&first, 1), KILLER_OOM);
    assert_int_equal(oom_watch_find_killer(&second, 1), KILLER_OTHER);
    set_kills("v2/b/memory.events", 2);
    assert_int_equal(oom_watch_find_killer(&third, 1), KILLER_OOM);
}

TEST(a_kill_that_the_process_outlived_is_not_its_own)
{
    set_kills("v2/c/memory.events", 0);
    WATCH(dying, "0::/c\n");
    WATCH(survivor, "0::/c\n");
    set_kills("v2/c/memory.events", 1);
    oom_watch_poll(&dying, 1);
    oom_watch_poll(&survivor, 1);
    oom_watch_poll(&survivor, 1);
    assert_int_equal(oom_watch_find_killer(&survivor, 1), KILLER_OTHER);
    assert_int_equal(oom_watch_find_killer(&dying, 1), KILLER_OOM);
}

TEST(the_parent_tells_once_the_cgroup_is_gone)
{
    AUTO_FREE char *events = text_format("%s/v2/d/scope/memory.events", top);

    set_kills("v2/d/memory.events", 4);
    set_kills("v2/d/scope/memory.events", 0);
    write_file("v2/d/scope/memory.max", "4096\n");
    WATCH(watch, "0::/d/scope\n");
    assert_int_equal(unlink(events), 0);
    set_kills("v2/d/memory.events", 5);
    assert_int_equal(oom_watch_find_killer(&watch, 1), KILLER_OOM);
    assert_int_equal(watch.limit_bytes, 4096);
}

TEST(a_cgroup_that_cannot_be_seen_tells_nothing)
{
    static const char *const memberships[] = {"", "junk", "0::/../outside\n", "4:memory:/docker/abcd\n", "0::/none\n"};

    set_kills("outside/memory.events", 0);
    set_kills("v1d/memory.oom_control", 0);
    for (size_t index = 0; index < ARRAY_LENGTH(memberships); index++) {
        WATCH(watch, memberships[index]);
        assert_int_equal(oom_watch_find_killer(&watch, 1), KILLER_UNKNOWN);
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_is_found_through_a_mount_of_part_of_the_tree),
        cmocka_unit_test(version_2_counts_a_cgroup_without_the_controller_with_its_parent),
        cmocka_unit_test(one_kill_is_put_down_to_one_process),
        cmocka_unit_test(a_kill_that_the_process_outlived_is_not_its_own),
        cmocka_unit_test(the_parent_tells_once_the_cgroup_is_gone),
        cmocka_unit_test(a_cgroup_that_cannot_be_seen_tells_nothing),
    };

    if (!mkdtemp(top))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(top, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
    return failures;
}
