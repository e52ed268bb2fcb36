"""Hosts and ranks, the launchers that give them, and files on a network file system."""

import contextlib
import os
import re
import signal
import socket
import sqlite3
from pathlib import Path

import pytest
from attaching import OWN_FAILURE, WRONG_CALL, Attachment, Puppet, Server, assert_one_line
from harness import LEAKS, MEMTRACK, MEMTRACKD, Recording, output_of, plugin, program, run, tool

HOST = socket.gethostname()
UNEVEN = program("uneven_ranks")
BLOCK = 1 << 12  # as in uneven_ranks.c
RANK_VARIABLES = ("RANK", "HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMI_ID",
                  "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "JSM_NAMESPACE_RANK", "FLUX_TASK_RANK", "SLURM_PROCID")


@pytest.fixture(autouse=True)
def outside_any_job(monkeypatch):
    for name in RANK_VARIABLES:
        monkeypatch.delenv(name, raising=False)


def recorder(path, *flags):
    return [MEMTRACKD, "run", "-o", path, *flags, "--"]


def record_ranks(record, ranks, odd):
    return record("sh", "-c", f"for rank in {ranks}; do RANK=$rank {UNEVEN} {odd}; done", compare=False)


@pytest.mark.parametrize("environment, rank", [
    ({}, None),
    ({"RANK": 0}, 0),
    *(({"SLURM_PROCID": 1, name: 12}, 12) for name in RANK_VARIABLES),
    ({"PMIX_RANK": 1, "PMI_ID": 3}, 3),
    ({"SLURM_PROCID": 4, "SLURM_LOCALID": 1, "LOCAL_RANK": 2}, 4),
    ({"SLURM_PROCID": 1, "RANK": 9}, 9),
    ({"RANK": "captain", "SLURM_PROCID": 5}, 5),
    ({"RANK": "", "PMI_RANK": -1, "SLURM_PROCID": 1 << 31}, None),
])
def test_the_rank_comes_from_the_innermost_launcher(environment, rank):
    output_of(*recorder("%h,%p,%r,100%%.db"), program("leak"), env=environment)
    (path,) = Path().glob("*.db")
    row = Recording(path).summary()
    assert (row["host"], row["rank"]) == (HOST, rank)
    assert path.name == f"{HOST},{row['pid']},{rank or 0},100%.db"


def test_a_forked_child_keeps_the_rank(record):
    recording = record(program("puppet"), input="fork\n", env={"RANK": 6}, status=7, compare=False)
    assert recording.table("SELECT origin, rank FROM processes") == [("exec", 6), ("fork", 6)]


@pytest.mark.tuned
@pytest.mark.ptrace
def test_attach_takes_the_rank_of_its_target():
    with Puppet(env={"SLURM_PROCID": 5}) as puppet, \
            Attachment(puppet.pid, path="%r-%p.db", env={"RANK": 1}) as attached:
        attached.recording = Recording(f"5-{puppet.pid}.db")
        assert attached.interrupt().summary()["rank"] == 5


@pytest.mark.parametrize("pattern", ["%x.db", "100%"])
def test_a_pattern_that_means_nothing_is_refused(pattern):
    assert_one_line(run(*recorder(pattern), "touch", "ran"), OWN_FAILURE, "%r for the rank")
    assert not list(Path().iterdir())


def test_a_launcher_that_gives_no_rank_is_told_the_remedy():
    output_of(*recorder("rank%r.db"), "true")
    assert_one_line(run(*recorder("rank%r.db"), "true"), OWN_FAILURE, "set RANK")


def test_ranks_that_share_a_name_are_told_the_remedy():
    output_of(*recorder("job.db"), "true", env={"SLURM_PROCID": 0})
    assert_one_line(run(*recorder("job.db"), "true", env={"SLURM_PROCID": 1}), OWN_FAILURE, "rank%r.db")
    assert Recording("job.db").summary()["rank"] == 0


def test_filters_choose_ranks_and_hosts(record_once):
    recording = record_ranks(record_once, "0 1", odd=1)
    assert [row["rank"] for row in recording.rows("summary", "--host", HOST[0] + "*")] == [None, 0, 1]
    assert recording.summary("--rank", 0)["rank"] == 0
    for report in ("hotspots", "leaks", "peak", "growth", "modules"):
        assert {(row["rank"], row["host"]) for row in recording.rows(report, "--rank", 1)} == {(1, HOST)}
    (shared,) = recording.rows("hotspots", "--by", "module", "--module", UNEVEN.name)
    assert (shared["pid"], shared["rank"], shared["host"]) == (None, None, HOST)
    assert "--rank 1 --by module" in output_of(MEMTRACK, "summary", recording.path, "--rank", 1)
    for arguments, words in ((["--rank", "2"], "no process of rank 2"), (["--rank", "x"], "not a rank"),
                             (["--host", "not" + HOST], "on a host that matches")):
        assert_one_line(run(MEMTRACK, "leaks", recording.path, *arguments), WRONG_CALL, words)


@pytest.mark.parametrize("report", ["summary", "hotspots", "peak", "leaks"])
def test_a_report_by_process_says_which_rank_differs(record_once, report):
    recording = record_ranks(record_once, "0 1 2 3", odd=2)
    arguments = ["--by", "process", "--sort", "bytes", "--top", 1]
    (odd,) = recording.report(report, *arguments)["odd_ranks"]
    assert (odd["rank"], odd["heap"]) == (2, "malloc")
    assert odd["value"] - odd["usual"] == pytest.approx(LEAKS * BLOCK, abs=3 * BLOCK)
    text = output_of(MEMTRACK, report, recording.path, *arguments)
    assert "Rank 2 differs" in text and "--rank 2" in text


def test_growth_compares_rates(record_once):
    recording = record_once("sh", "-c", f"RANK=0 {program('caches')} 0; RANK=1 {program('caches')} 300", compare=False)
    (odd,) = recording.report("growth", "--by", "process", "--heap", "malloc")["odd_ranks"]
    assert (odd["rank"], odd["figure"], odd["usual"]) == (1, "bytes_per_second", 0)


def test_ranks_that_are_alike_are_called_so(record_once):
    recording = record_ranks(record_once, "0 1 2", odd=9)
    assert recording.report("summary")["odd_ranks"] == []
    assert "None of the 3 ranks stands out" in output_of(MEMTRACK, "summary", recording.path)


def test_under_mpirun():
    output_of(tool("mpirun", "openmpi-bin"), "--allow-run-as-root", "--oversubscribe", "--mca", "plm", "isolated",
              "--mca", "oob_tcp_if_include", "lo", "-n", 3, *recorder("rank%r.db"), program("leak"))
    output_of(MEMTRACK, "merge", "-o", "job.db", *(f"rank{rank}.db" for rank in range(3)))
    job = Recording("job.db")
    job.assert_complete()
    assert sorted((row["rank"], row["allocs"]) for row in job.rows("hotspots", "--module", "leak")) == [
        (rank, LEAKS) for rank in range(3)]


@pytest.mark.slow
def test_under_torchrun_within_slurm():
    output_of(tool("torchrun", "python3-torch"), "--master_addr=127.0.0.1", "--master_port=0", "--nproc_per_node=3",
              "--monitor_interval=0.1", "--no_python", "--log_dir=logs", "--redirects=1", "--tee=1",
              *recorder("rank%r.db"), UNEVEN, 1, env={"SLURM_PROCID": 0})
    output_of(MEMTRACK, "merge", "-o", "job.db", *(f"rank{rank}.db" for rank in range(3)))
    assert [row["rank"] for row in Recording("job.db").report("summary")["odd_ranks"]] == [1]


def test_a_launcher_is_no_part_of_the_rank_that_slurm_gave_it(record_once):
    script = ("import os, sys; own = bytearray(1 << 24)\n"
              "for rank in '012': os.waitpid(os.posix_spawn(sys.argv[1], ['worker'], {**os.environ, 'RANK': rank}), 0)")
    recording = record_once("/usr/bin/python3", "-Sc", script, UNEVEN, env={"SLURM_PROCID": 0}, compare=False)
    report = recording.report("summary")
    assert ([row["rank"] for row in report["rows"]], report["odd_ranks"]) == ([0, 0, 1, 2], [])


@pytest.fixture
def network(tmp_path):
    """The environment in which the folder `remote.nfs` is on NFS, and `local` is where else to write."""
    for name in ("remote.nfs", "local"):
        Path(name).mkdir()
    return {"LD_PRELOAD": plugin("network_disk"), "NETWORK_DISK": "remote.nfs", "TMPDIR": tmp_path / "local"}


REMOTE = Path("remote.nfs/run.db")


def assert_delivered():
    assert os.listdir(REMOTE.parent) == [REMOTE.name] and not REMOTE.is_symlink()
    assert REMOTE.read_bytes()[18:20] == b"\1\1", "it is in WAL mode"
    assert not list(Path("local").glob("*/*.db*"))
    Recording(REMOTE).assert_complete()
    assert Recording(REMOTE).counts("puppet.c", "leak") == (LEAKS, LEAKS)


def test_a_file_on_nfs_is_made_locally_and_can_be_read_meanwhile(network):
    with Puppet(*recorder(REMOTE), program("puppet"), env=network) as puppet:
        puppet.do("leak")
        output_of(MEMTRACK, "mark", "now", REMOTE)
        assert Recording(REMOTE).counts("puppet.c", "leak") == (LEAKS, LEAKS)
        assert os.listdir(REMOTE.parent) == [REMOTE.name] and HOST in os.readlink(REMOTE)
        assert_one_line(run(*recorder(REMOTE, "--force"), "true", env=network), OWN_FAILURE, "being written")
        with contextlib.closing(sqlite3.connect(f"file:{REMOTE}?mode=ro", uri=True)) as lingering:
            lingering.execute("SELECT * FROM marks").fetchall()
            puppet.assert_ends_well()
    assert_delivered()
    assert_one_line(run(*recorder(REMOTE), "true", env=network), OWN_FAILURE, "--force")
    assert_one_line(run(MEMTRACKD, "serve", "-o", REMOTE, "--socket", "s/socket", env=network), OWN_FAILURE, "NFS")
    assert_delivered()


def test_serve_replaces_a_file_on_nfs(network):
    REMOTE.write_text("old")
    with Server("--force", path=REMOTE, env=network) as server:
        run(*server.prefix(), program("puppet"), input="leak\n")
        server.recording = Recording(REMOTE)
        server.stop()
    assert_delivered()


def test_a_killed_daemon_leaves_its_recording_behind_the_link(network):
    with Server(path=REMOTE, env=network) as server:
        run(*server.prefix(), program("puppet"), input="leak\n")
        os.kill(server.pid, signal.SIGKILL)
        server.wait()
    output_of(MEMTRACK, "merge", "-o", "remote.nfs/saved.db", REMOTE, env=network)
    assert Recording("remote.nfs/saved.db").counts("puppet.c", "leak") == (LEAKS, LEAKS)
    Path("local").rename("on_another_machine")
    assert_one_line(run(MEMTRACK, "summary", REMOTE), WRONG_CALL, f"memtrack-on.{HOST}.*not on this machine")


def test_a_name_that_another_machine_took_is_not_overwritten(network):
    with Puppet(*recorder(REMOTE), program("puppet"), env=network) as puppet:
        puppet.do("leak")
        REMOTE.unlink()
        REMOTE.write_text("theirs")
        message = puppet.finish().stderr
    (kept,) = re.findall(r"stays in (\S+)", message)
    assert REMOTE.read_text() == "theirs" and os.listdir(REMOTE.parent) == [REMOTE.name]
    assert Recording(kept).counts("puppet.c", "leak") == (LEAKS, LEAKS)


def test_a_command_that_cannot_run_leaves_nothing_on_nfs(network):
    Path("script").write_text("#!/no/such/shell\n")
    Path("script").chmod(0o755)
    assert run(*recorder(REMOTE), "./script", env=network).returncode == 127
    assert not os.listdir(REMOTE.parent) and not list(Path("local").glob("*/*.db*"))


def test_without_a_local_disk_nfs_is_refused(network):
    result = run(*recorder(REMOTE.resolve()), "touch", "ran", env={**network, "NETWORK_DISK": "/"})
    assert_one_line(result, OWN_FAILURE, "NFS.*TMPDIR")
    assert not os.listdir(REMOTE.parent) and not Path("ran").exists()
