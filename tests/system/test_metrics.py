"""memtrackd serve --metrics, read by Prometheus itself. All listen on loopback, at ports that the kernel picks."""

import collections
import contextlib
import http.client
import json
import os
import re
import shutil
import socket
from pathlib import Path

import pytest
from attaching import OWN_FAILURE, Puppet, Server, assert_one_line
from harness import LEAKS, MEMTRACKD, TRACER, Process, child_named, output_of, plugin, program, run, tool, wait_until

LEAKED_SIZE = 71  # as in puppet.c
MAX_PROCESSES = 64
MAX_MODULES = 10


def fetch(address, path, method="GET"):
    with contextlib.closing(http.client.HTTPConnection(address, timeout=60)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()


class MetricsServer(Server):
    def __init__(self, address="127.0.0.1:0"):
        super().__init__("--metrics", address)

    @property
    def address(self):
        return re.findall(r"serving metrics at http://(\S+)/metrics", self.text("stderr"))[0]

    def scrape(self):
        """By name, the labels and the value of each series."""
        status, text = fetch(self.address, "/metrics")
        assert status == 200, text
        series = re.findall(r"(?m)^memtrack_(\w+)(\{.*\})? (\d+)$", text)
        assert len({each[:2] for each in series}) == len(series), "a series appears twice"
        found = collections.defaultdict(list)
        for name, labels, value in series:
            found[name].append((dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), int(value)))
        return found

    def await_value(self, name, value, **labels):
        def attempt():
            found = self.scrape()
            return any(own == value and labels.items() <= named.items() for named, own in found[name]) and found
        return wait_until(attempt)

    def check_format(self):
        output_of(tool("promtool", "prometheus"), "check", "metrics", input=fetch(self.address, "/metrics")[1])


def tcp_sockets_of(pid):
    links = {os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir() if path.is_socket()}
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    return [line.split()[1] for table in tables for line in table if f"socket:[{line.split()[9]}]" in links]


def test_it_is_off_by_default_and_a_bare_port_is_on_loopback():
    with Server() as server:
        assert tcp_sockets_of(server.pid) == []
        server.stop()
    with MetricsServer("0") as server:
        assert len(tcp_sockets_of(server.pid)) == 1 and server.address.startswith("127.0.0.1:")
        assert server.scrape()["processes"] == [({}, 0)]
        assert (fetch(server.address, "/")[0], fetch(server.address, "/metrics", "DELETE")[0]) == (404, 405)
        server.stop()


def test_the_figures_are_the_reports_and_end_with_the_process():
    with MetricsServer() as server:
        with Puppet(*server.prefix(), program("puppet"), env={"RANK": 3}) as puppet:
            puppet.do("leak", "leak")
            server.mark()
            labels = {"pid": str(child_named(puppet.pid, "puppet")), "program": "puppet", "rank": "3", "heap": "malloc"}
            found = server.await_value("module_live_blocks", 2 * LEAKS, module="puppet", **labels)
            summary = server.recording.summary()
            for name, key in (("live_bytes", "live_bytes"), ("live_blocks", "live_blocks"),
                              ("peak_bytes", "peak_bytes"), ("allocations_total", "allocs"),
                              ("allocated_bytes_total", "bytes")):
                assert (labels, summary[key]) in found[f"heap_{name}"]
            for row in server.recording.rows("hotspots", "--by", "module", "--heap", "malloc"):
                assert ({**labels, "module": row["module"]}, row["bytes"]) in found["module_allocated_bytes_total"]
            assert (found["recording_complete"], found["recording_warnings"]) == ([({}, 1)], [({}, 0)])
            assert wait_until(lambda: sum(value for _, value in server.scrape()["process_resident_bytes"]))
            puppet.assert_ends_well()
        found = server.await_value("processes", 0)
        assert found["process_images_total"] == [({}, 1)] and not found["heap_live_bytes"]
        server.stop().assert_complete()


def test_labels_are_bounded_and_any_name_stays_text():
    names = ['q"uo\\te\n}.so', os.fsdecode(b"\xff.so"), "a/twin.so", "b/twin.so"]
    names += [f"z{number}.so" for number in range(MAX_MODULES)]
    with MetricsServer() as server, contextlib.ExitStack() as stack:
        preloaded = {"MEMTRACK_SOCKET": server.socket, "LD_PRELOAD": TRACER}
        for name in names:
            Path(name).parent.mkdir(exist_ok=True)
            shutil.copy(plugin("constructor_leak"), name)
        script = ("import _ctypes, sys\nfor name in sys.argv[1:]: _ctypes.dlopen('./' + name)\n"
                  "print('done', flush=True); input()")
        host = stack.enter_context(Puppet("/usr/bin/python3", "-Sc", script, *names, env=preloaded))
        for _ in range(MAX_PROCESSES + 1):
            stack.enter_context(Puppet(env=preloaded))
        server.mark()
        found = server.await_value("processes_omitted", 2)
        server.check_format()
        assert len(found["process_sample_bytes"]) == MAX_PROCESSES
        own = {"pid": str(host.pid), "program": "python3", "heap": "malloc"}
        modules = {labels["module"]: value for labels, value in found["module_live_blocks"]
                   if own.items() <= labels.items()}
        assert len(modules) == MAX_MODULES + 1 and "[other]" in modules
        assert (own, sum(modules.values())) in found["heap_live_blocks"]
        assert (modules["twin.so"], modules[r'q\"uo\\te\\x0a}.so'], modules[r"\\xff.so"]) == (2 * LEAKS, LEAKS, LEAKS)
        server.stop()


def test_a_bad_address_is_refused_before_anything_is_written():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for address, words in (("127.0.0.1", "HOST:PORT"), ("127.0.0.1:65536", "HOST:PORT"), ("::1:0", "HOST:PORT"),
                               ("http://127.0.0.1:0", "HOST:PORT"), (f"127.0.0.1:{taken.getsockname()[1]}", "in use")):
            result = run(MEMTRACKD, "serve", "-o", "all.db", "--socket", "s/socket", "--metrics", address)
            assert_one_line(result, OWN_FAILURE, words)
    assert not Path("all.db").exists() and not Path("s/socket").exists()


@pytest.mark.slow
def test_prometheus_scrapes_it():
    with MetricsServer() as server, Puppet(*server.prefix(), program("puppet"), env={"RANK": 3}) as puppet:
        puppet.do("leak")
        Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [
            {"job_name": "memtrack", "scrape_interval": "1s", "static_configs": [{"targets": [server.address]}]}]}))
        with Process(tool("prometheus", "prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                     "--web.listen-address=127.0.0.1:0") as prometheus:
            (address,) = wait_until(lambda: re.findall(r'"Listening on" address=(\S+)', prometheus.text("stderr")))

            def answer():
                status, text = fetch(address, "/api/v1/query?query=sum(memtrack_module_live_bytes)by(rank,module)")
                rows = json.loads(text)["data"]["result"] if status == 200 else []
                return [(row["metric"], row["value"][1]) for row in rows]
            wait_until(lambda: ({"rank": "3", "module": "puppet"}, str(LEAKS * LEAKED_SIZE)) in answer())
        puppet.assert_ends_well()
        server.stop()
