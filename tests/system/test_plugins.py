"""Libraries that are loaded, unloaded and changed while the program runs."""

import shutil

import pytest
from harness import LEAKS, line_of, plugin, program

HOST = program("plugin_host")
FIRST = plugin("first_twin")
SECOND = plugin("second_twin")


def blame(recording, size):
    """Who allocated the blocks of one size. The loader is left out, since its copies of paths can have any size."""
    return recording.table("SELECT module, function, count(*) FROM allocations JOIN stack_frames USING (stack_id)"
                           f" WHERE size = {size} AND depth = 0 AND module NOT GLOB 'ld-*' GROUP BY 1, 2 ORDER BY 1")


@pytest.mark.parametrize("command", [[program("linked_constructor")], [HOST, "open", plugin("constructor_leak")]],
                         ids=["linked", "opened"])
def test_a_leak_in_a_constructor(record, command):
    site = record(*command).site("plugins/constructor_leak.c", "leak")
    assert (site["module"], site["function"]) == ("constructor_leak.so", "leak_at_load")
    assert (site["allocs"], site["live_blocks"]) == (LEAKS, LEAKS)


@pytest.mark.unprivileged
def test_plugins_at_one_address_are_blamed_apart(record):
    recording = record(HOST, *(word for path in (FIRST, SECOND, FIRST) for word in ("open", path, "run", "close")))
    loads = recording.table("SELECT name, start_address FROM modules WHERE name GLOB '*twin.so' AND"
                            " unloaded_ms IS NOT NULL ORDER BY number")
    assert [name for name, _ in loads] == [FIRST.name, SECOND.name, FIRST.name]
    assert len({address for _, address in loads}) == 1, "the scenario needs the address to be used again"
    assert blame(recording, 1001) == [(FIRST.name, "leak_in_first", 2 * LEAKS)]
    assert blame(recording, 1002) == [(SECOND.name, "leak_in_second", LEAKS)]
    for (stack_id,) in recording.table("SELECT DISTINCT stack_id FROM allocations WHERE size IN (1001, 1002)"):
        assert recording.functions(stack_id)[1:4] == ["plugin_run", "run_plugin", "main"]


@pytest.mark.unprivileged
@pytest.mark.parametrize("change", [["delete", "run"], ["replace", "other.so", "run"], ["run", "close", "delete"],
                                    ["run", "close", "overwrite", "other.so"]], ids=" ".join)
def test_a_changed_file_never_lends_its_names(record, change):
    shutil.copy(FIRST, "plugin.so")
    shutil.copy(SECOND, "other.so")
    recording = record(HOST, "open", "./plugin.so", *change, compare=False)
    function = None if recording.warnings("names in .*plugin.so are missing") else "leak_in_first"
    assert blame(recording, 1001) == [("plugin.so", function, LEAKS)]


def test_a_new_file_at_an_old_path_has_its_own_names(record):
    shutil.copy(FIRST, "plugin.so")
    shutil.copy(SECOND, "other.so")
    recording = record(HOST, "open", "./plugin.so", "run", "close", "replace", "other.so", "open", "./plugin.so", "run",
                       compare=False)
    function = None if recording.warnings("names in .*plugin.so are missing") else "leak_in_first"
    assert blame(recording, 1001) == [("plugin.so", function, LEAKS)]
    assert blame(recording, 1002) == [("plugin.so", "leak_in_second", LEAKS)]


def test_dlopen_searches_the_runpath_of_its_caller(record):
    recording = record(HOST, "open", plugin("origin_opener"), "run")
    (opened,) = (row for row in recording.rows("modules") if row["module"] == "constructor_leak.so")
    assert (opened["opener_module"], opened["opener_line"], opened["live_blocks"]) == (
        "origin_opener.so", line_of("plugins/origin_opener.c", "open"), LEAKS)


def test_a_private_copy_is_named_apart_from_the_shared_one(record):
    # With this path, the loader's copies of it have the size of the blocks that leak.
    shutil.copy(plugin("private_copy"), ".")
    private_copy = "." + "private_copy.so".rjust(62, "/")
    recording = record(HOST, "open-global", plugin("library"), "open", plugin("library_user"), "run",
                       "open", private_copy, "run")
    copies = ("library.so", "private_copy.so")
    assert blame(recording, 64) == [(module, "library_leak", LEAKS) for module in copies]
    assert blame(recording, 5) == [(module, "library_start", 1) for module in copies]


def test_a_cxx_plugin_throws_and_cancels_under_a_c_host(record):
    recording = record(HOST, "open", plugin("throw_and_cancel"), "run")
    assert recording.result.stdout == "destroyed by the exception\ncaught\ndestroyed by the cancellation\n"
    assert recording.table("SELECT count(*), count(freed_ms) FROM allocations WHERE size = 333") == [(2, 2)]


def test_dlopen_races_with_new_call_sites(record):
    recording = record(program("dlopen_race"), FIRST, SECOND)
    assert recording.counts("dlopen_race.c", "sites") == (4 * 1024, 0)
    assert blame(recording, 1001) == [(FIRST.name, "leak_in_first", 64 * LEAKS)]
    assert blame(recording, 1002) == [(SECOND.name, "leak_in_second", 64 * LEAKS)]


def test_an_old_thread_allocates_after_plugins_with_tls(record):
    copies = [shutil.copy(plugin("thread_local"), f"./copy{number:02}.so") for number in range(30)]
    recording = record(program("old_thread"), *copies)
    assert recording.counts("old_thread.c", "leak") == (LEAKS, LEAKS)
    sites = recording.sites("plugins/thread_local.c", "leak")
    assert [(f"./{site['module']}", site["live_blocks"]) for site in sites] == [(copy, 1) for copy in copies]
