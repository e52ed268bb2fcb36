"""Programs that know nothing of memtrack give the same results traced as untraced."""

import os
from pathlib import Path

import pytest
from harness import SOURCE, Process, Recording, output_of, run, tool, wait_until

pytestmark = pytest.mark.slow

GIT = """set -e
cd "$(mktemp -d -p .)"
git init --quiet
cp -r "$0" .
git add . && git commit --quiet -m First
sed -i s/static/STATIC/ */*.c
git commit --quiet -am Second
git -c pack.threads=2 gc --quiet && git fsck
git log --stat --format='%H %T' && git grep --threads 2 -c STATIC"""
GIT_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": 1, **{
    f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@localhost"), ("DATE", "1700000000 +0000"))}}
PERL = r"""use threads; use Digest::SHA 'sha1_hex';
sub work { my %seen; $seen{$_ * $_[0] % 5003} .= "$_," for 1..30000; sha1_hex(map { $seen{$_} } sort keys %seen) }
print $_->join, "\n" for map { threads->create(\&work, $_) } 2..4;
if (open my $child, '-|') { print <$child> } else { print work(5), "\n" }"""
NODE = """const {Worker} = require('worker_threads'), zlib = require('zlib'), crypto = require('crypto');
const text = JSON.stringify(Array.from({length: 50000}, (_, index) => ({index, name: 'n' + index * index})));
new WebAssembly.Memory({initial: 1}).grow(10);
zlib.gzip(text, (_, packed) => new Worker(
    'const w = require("worker_threads"); w.parentPort.postMessage(JSON.parse(w.workerData).length)',
    {eval: true, workerData: zlib.gunzipSync(packed).toString()},
).on('message', length => console.log(length, crypto.createHash('sha1').update(packed).digest('hex'))));"""
JAVA = """import java.util.stream.*;
class Work {
    public static void main(String[] arguments) {
        var groups = IntStream.range(0, 200000).parallel().mapToObj(number -> "n" + number * 31 % 5003)
            .collect(Collectors.groupingBy(text -> text, Collectors.counting()));
        System.gc();
        try { groups.get("none").toString(); } catch (NullPointerException e) { System.out.println(groups.hashCode()); }
    }
}"""


def assert_saw(recording, module):
    assert recording.result.stdout
    assert recording.rows("hotspots", "--under", module)


def test_a_compiler(record_once):
    recording = record_once(tool("gcc", "gcc"), "-O2", "-S", "-o", "-", "-D_GNU_SOURCE", f"-I{SOURCE}/lib",
                            SOURCE / "lib/base/units.c")
    assert_saw(recording, "cc1")


def test_git(record_once):
    tool("git", "git")
    assert_saw(record_once("sh", "-c", GIT, SOURCE / "lib/base", env=GIT_SETTINGS), "git")


def test_perl(record_once):
    assert_saw(record_once(tool("perl", "perl"), "-e", PERL), "*perl*")


def test_node(record_once):
    assert_saw(record_once(tool("node", "nodejs"), "-e", NODE), "*node*")


def test_a_jvm(record_once):
    Path("Work.java").write_text(JAVA)
    java = [tool("java", "default-jdk-headless"), "-Xmx128m", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1"]
    assert_saw(record_once(*java, "Work.java"), "libjvm.so")


def load_redis(folder, *prefix):
    """Returns a digest of the data after the load, and of what a forked child saved of it."""
    os.mkdir(folder)
    # It is one program with the server, whose own package would start a service.
    os.symlink(tool("redis-check-rdb", "redis-tools"), f"{folder}/redis-server")
    client = ["redis-cli", "-s", "socket"]
    with Process(*prefix, "./redis-server", "--port", 0, "--unixsocket", "socket", "--save", "",
                 "--enable-debug-command", "yes", cwd=folder) as server:
        wait_until(lambda: run(*client, "ping", cwd=folder).stdout == "PONG\n")
        for command in (["incr", "count"], ["rpush", "list", "x" * 100]):
            output_of("redis-benchmark", "-s", "socket", "-c", 8, "-P", 10, "-n", 8000, *command, cwd=folder)
        output_of(*client, "debug", "populate", 20000, cwd=folder)
        output_of(*client, "bgsave", cwd=folder)
        wait_until(lambda: "rdb_bgsave_in_progress:0" in output_of(*client, "info", "persistence", cwd=folder))
        results = [output_of(*client, *command.split(), cwd=folder)
                   for command in ("debug digest", "debug reload nosave", "debug digest")]
        output_of(*client, "shutdown", "nosave", cwd=folder)
        assert server.wait().returncode == 0
    assert results[0] == results[2] and results[0].strip("0\n")
    return results


def test_a_database_server_under_load(record_once):
    assert load_redis("traced", *record_once.prefix()) == load_redis("untraced")
    recording = Recording(record_once.path)
    recording.assert_complete()
    assert [row["allocs"] > 20000 for row in recording.rows("summary")] == [True, False]
