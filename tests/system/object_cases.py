"""The sample of Python's objects that is taken by default, on the interpreters that python_cases.py is run on."""

import pytest
from attaching import Attachment, Puppet, require_ptrace
from harness import MIB, line_of, output_of
from python_cases import SCRIPTS

SCRIPT = SCRIPTS / "small_objects.py"
AMOUNT = 16 * MIB  # as in the script
LARGE = 1024
ABOUT_THE_AMOUNT = pytest.approx(AMOUNT, rel=0.25)  # 5.6 standard errors


def held_by(recording, marker, heap="python", pid="pid"):
    """The bytes that a marked line of the script holds at the end."""
    return recording.value(
        f"SELECT total(size * weight) FROM live_blocks WHERE heap = '{heap}' AND pid = {pid} AND stack_id IN"
        " (SELECT stack_id FROM stack_frames WHERE python AND file GLOB '*/small_objects.py'"
        f"  AND line = {line_of('python/small_objects.py', marker)})")


def is_free_threaded(python):
    return output_of(python, "-c", "import sys; print(sys.abiflags)").startswith("t")


class ObjectCases:
    """A subclass has the fixture `python`."""

    def test_lines_that_alternate_each_get_their_own_objects(self, record_once, python):
        recording = record_once(python, SCRIPT, "alternate", compare=False)
        assert held_by(recording, "small") == ABOUT_THE_AMOUNT
        assert held_by(recording, "medium") == ABOUT_THE_AMOUNT
        assert held_by(recording, "temporary") < MIB / 4
        large = (held_by(recording, "large", heap="malloc"), held_by(recording, "large"))
        if is_free_threaded(python):
            assert large[0] == 0 and large[1] == pytest.approx(4682 * LARGE, rel=0.5)
        else:
            assert large == (4682 * LARGE, 0)
        mappings = recording.rows("peak", "--heap", "mmap", "--by", "stack")
        assert sum(row["bytes"] for row in mappings if row["pool"] == "python") >= 2 * AMOUNT
        assert sum(row["bytes"] for row in mappings if not row["pool"]) < MIB
        heap_live, pool_free, mapped = recording.table(
            "SELECT heap_live, pool_free, mmap FROM memory ORDER BY ms DESC LIMIT 1")[0]
        assert heap_live > 2 * AMOUNT and pool_free < AMOUNT / 2 and mapped < MIB

    def test_an_object_from_a_free_list_belongs_to_the_line_that_reused_it(self, record_once, python):
        recording = record_once(python, SCRIPT, "reuse", compare=False)
        assert held_by(recording, "reuse") > 12 * MIB
        assert held_by(recording, "parse") < 3 * MIB

    def test_from_3_13_that_holds_for_free_lists_that_never_overflow(self, record_once, python):
        if is_free_threaded(python) or output_of(python, "-c", "import sys; print(sys.version_info[1])") < "13":
            pytest.skip("not applicable: this interpreter cannot report each object that it makes")
        assert held_by(record_once(python, SCRIPT, "trickle", compare=False), "trickle") == pytest.approx(
            100000 * (32 + 64), rel=0.35)

    def test_objects_that_other_threads_free(self, record_once, python):
        recording = record_once(python, SCRIPT, "threads", compare=False)
        assert held_by(recording, "keep") == ABOUT_THE_AMOUNT
        assert not recording.warnings("free")

    def test_each_attach_samples_what_is_made_during_it(self, python):
        require_ptrace()
        with Puppet(python, SCRIPT, "on_request") as target:
            for _ in range(2):
                with Attachment(target.pid, "--force") as attachment:
                    target.do("KEPT.clear()", "keep()")
                    recording = attachment.interrupt()
                assert held_by(recording, "keep") == ABOUT_THE_AMOUNT
                assert recording.summary("--heap", "python")["earlier_frees"] == 0
            target.do("KEPT.clear()")
            target.assert_ends_well(status=0)
