"""The paths that a snapshot gives its holders, on the system's Python, and on conda-forge's if they are installed."""

import importlib.util
import os
import re
import sys
from pathlib import Path

import pytest
from frame_layouts import assert_frame_layouts_match_headers
from harness import SOURCE, output_of, tool
from libraries import executable
from snapshotting import Target

pytestmark = pytest.mark.ptrace

ENVIRONMENTS = Path(os.environ.get("MEMTRACK_CONDA", "/nonexistent"))
PYTHONS = {"system": sys.executable}
PYTHONS.update((path.parents[1].name, str(path)) for path in sorted(ENVIRONMENTS.glob("python-*/bin/python")))
GREENLET_PYTHONS = {"system": sys.executable}
GREENLET_PYTHONS.update(("data", str(path)) for path in ENVIRONMENTS.glob("data/bin/python"))

SECRET = "correct_horse"
PILE = 300_000
PILE_FUNCTION = "def pile(): return [bytes(1000) for _ in range(300)]"

# What every_holder.py keeps, in piles.
HOLDERS = {
    "holder_library.SESSIONS": 1,
    "holder_library.Features.scale (lru_cache)": 1,
    "holder_library.Features.defaults (lru_cache)": 1,
    "holder_library.bounded (lru_cache)": 1,
    "__main__.Model.registry": 1,
    "__main__.model.history": 1,
    "__main__.with_dict.history": 1,
    "__main__.slotted.table": 1,
    "__main__.pile.results": 1,
    "__main__.callback.__self__.history": 1,
    "__main__.task.args": 1,
    "__main__.größe": 1,
    "__main__.重み": 1,
    "__main__.LOCAL.items": 1,
    "__main__.REQUEST.get()": 1,
    "__main__.NOT_READY.__traceback__": 1,
    "__main__.CHAIN": 1,
    "__main__.TOKENS": 2,
    "__main__.settings.__dict__[...]": 1,
    "__main__.accounts.__dict__": 1,
    "__main__.options.__dict__[...]": 1,
    "__main__.JOBS": 1,
    "recent in Model.predict() (kept by __main__.Model.predict.__defaults__)": 1,
    "seen in count() (kept by __main__.counter.__closure__)": 1,
    "memo in lookup() (kept by __main__.lookup.__defaults__)": 1,
    "index in lookup() (kept by __main__.lookup.__kwdefaults__)": 1,
    "atexit.register (callbacks)": 1,
    "backlog in produce()": 1,
    "inbox in serve()": 1,
    "chunks in stream()": 1,
    "scratch in work()": 3,
    "losses in train()": 1,
    "<list> in wait()": 1,
}
OTHER_HOLDERS = {
    "shared by __main__ and __main__.Out",
    "__main__.TOKENS[...]",
    "holder_library.Features.scale[...]",
    "payload in handle() (kept by __main__.NOT_READY.__traceback__)",
}


@pytest.fixture(params=PYTHONS)
def python(request):
    return PYTHONS[request.param]


def piles_by_path(snapshot):
    return {row["path"]: row["retained_bytes"] // PILE for row in snapshot.holders()}


def all_paths(snapshot):
    return {row["path"] for row in snapshot.holders("--depth", 0)}


def assert_holds(snapshot, expected):
    piles = piles_by_path(snapshot)
    assert {path: piles.get(path) for path in expected} == expected, piles


def test_the_offsets_in_frames_are_those_in_the_headers(python):
    assert_frame_layouts_match_headers(python)


def test_every_kind_of_holder_reads_as_code_and_has_no_data_in_it(python):
    environment = {"PYTHONDONTWRITEBYTECODE": "1", "SECRET": SECRET}
    with Target(python, SOURCE / "tests/programs/python/every_holder.py", env=environment) as target:
        snapshot = target.snapshot()
    assert_holds(snapshot, HOLDERS)
    paths = all_paths(snapshot)
    assert OTHER_HOLDERS <= paths
    assert not [path for path in paths if SECRET in path or path.startswith(("arena_map_root", "interned in"))]
    assert SECRET.encode() not in snapshot.path.read_bytes()


def test_the_far_end_of_a_chain_keeps_its_path_as_the_chain_grows():
    code = """
        class Link:
            def __init__(self, rest): self.rest = rest
        head = Link(None)
        head.cargo = [bytes(100_000) for _ in range(300)]
        for length in (5, 100_000):
            for _ in range(length):
                head = Link(head)
            ready()
        """
    with Target.python(code) as target:
        short = target.snapshot()
        target.step()
        long = target.snapshot()
    assert "__main__.head.rest...cargo" in all_paths(short) & all_paths(long)


def test_the_callers_variable_names_a_value_however_deep_the_calls_go():
    code = f"""
        {PILE_FUNCTION}
        def descend(depth, given):
            if depth:
                return descend(depth - 1, given)
            own = pile()
            ready()
        def main():
            made = pile()
            descend(DEPTH, made)
        # Until 3.10 each call takes the C stack too.
        import sys
        DEPTH = 50_000 if sys.version_info >= (3, 11) else 900
        sys.setrecursionlimit(DEPTH + 100)
        main()
        """
    with Target.python(code) as target:
        snapshot = target.snapshot()
    assert_holds(snapshot, {"made in main()": 1, "own in descend()": 1})
    assert snapshot.totals()["free_bytes"] < 4 << 20, "the frames take more than this, and are not free space"


def test_a_traceback_does_not_take_the_variables_of_a_call_that_still_runs(python):
    code = f"""
        {PILE_FUNCTION}
        def main():
            global ERROR
            history = pile()
            try:
                1 / 0
            except ZeroDivisionError as error:
                ERROR = error
            ready()
        main()
        """
    with Target.python(code, python=python) as target:
        assert_holds(target.snapshot(), {"history in main()": 1})


def test_globals_that_are_in_no_module_have_the_name_that_their_code_sees():
    code = f"""
        exec({PILE_FUNCTION!r} + "\\nKEPT = pile()\\nready()", {{"__name__": "notebook", "ready": ready}})
        """
    with Target.python(code) as target:
        assert_holds(target.snapshot(), {"notebook.KEPT": 1})


@pytest.mark.parametrize("name", GREENLET_PYTHONS)
def test_the_variables_of_suspended_greenlets(name):
    if name == "system" and not importlib.util.find_spec("greenlet"):
        pytest.skip("greenlet is missing: apt-get install python3-greenlet")
    code = f"""
        import greenlet
        {PILE_FUNCTION}
        def pause(_):
            inner = pile()
            greenlet.getcurrent().parent.switch()
        def steps():
            in_generator = pile()
            yield list(map(pause, [0]))
        def descend(depth):
            return descend(depth - 1) if depth else next(steps())
        def serve():
            outer = pile()
            descend(300)
        def run_hub():
            running = pile()
            ready()
        def main():
            waiting = pile()
            greenlet.greenlet(run_hub).switch()
        workers = [greenlet.greenlet(serve) for _ in range(3)]
        for worker in workers:
            worker.switch()
        main()
        """
    with Target.python(code, python=GREENLET_PYTHONS[name]) as target:
        assert_holds(target.snapshot(), {"inner in pause()": 3, "in_generator in steps()": 3, "outer in serve()": 3,
                                         "running in run_hub()": 1, "waiting in main()": 1})


def test_the_children_of_a_torch_module_are_its_attributes():
    """A class with PyTorch's name and layout stands in for it, which saves the seconds that the import takes."""
    code = f"""
        {PILE_FUNCTION}
        class Module:
            __module__ = "torch.nn.modules.module"
            def __init__(self, children, parameters={{}}, buffers={{}}):
                self._modules, self._parameters, self._buffers = dict(children), dict(parameters), dict(buffers)
        class Other(Module):
            pass
        model = Other({{"body": Other({{"0": Other({{}}, {{"weight": pile()}})}})}}, buffers={{"table": pile()}})
        optimizer = [[model._modules["body"]._modules["0"]._parameters["weight"]]]
        class Layer(Module):
            __module__ = "torch.nn.modules.linear"
        layers = Layer({{"0": Layer({{}}, {{"weight": bytes(100_000)}})}})
        layers._modules["0"]._forward_hooks = pile()
        class Lookalike:
            pass
        lookalike = Lookalike()
        lookalike._modules = {{"{SECRET}": pile()}}
        """
    with Target.python(code) as target:
        snapshot = target.snapshot()
    assert_holds(snapshot, {"__main__.layers[0]._forward_hooks": 1})
    paths = all_paths(snapshot)
    assert {"__main__.model.body[0].weight", "__main__.model.table", "__main__.lookalike._modules"} <= paths
    assert not [path for path in paths if SECRET in path]


@pytest.mark.conda
def test_the_weights_of_onnx_sessions_stay_with_their_variable_despite_stale_pointers():
    python = ENVIRONMENTS / "ml/bin/python"
    code = """
        import numpy, onnxruntime
        from onnx import helper, numpy_helper
        x, y = (helper.make_tensor_value_info(name, 1, [1, 1024]) for name in "xy")
        weights = numpy_helper.from_array(numpy.ones((1024, 1024), "f"), "w")
        graph = helper.make_graph([helper.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weights])
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        text = model.SerializeToString()
        SESSIONS = [onnxruntime.InferenceSession(text) for _ in range(8)]
        """
    with Target.python(code, python=python) as target:
        rows = target.snapshot().holders("--top", 0)
    own = [row for row in rows if "__main__.SESSIONS" in row["path"]]
    # The weights take 32 MiB. A stale pointer may still give those of a session or two to another holder.
    assert 20 << 20 <= sum(row["retained_bytes"] for row in own) <= 48 << 20, rows[:8]


NATIVE_HOLDERS = r"""
#include <cstdio>
#include <cstring>
#include <cstdlib>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <vector>
struct Plan {
    virtual ~Plan() {}
    char steps[3000] = {1};
};
static std::vector<Plan *> plans;
static thread_local void *volatile scratch;
static sem_t started;
static void *work(void *)
{
    void *volatile buffer = memset(malloc(600000), 1, 600000);
    scratch = memset(malloc(900000), 1, 900000);
    sem_post(&started);
    while (buffer)
        pause();
    return nullptr;
}
int main()
{
    pthread_t thread;
    sem_init(&started, 0, 0);
    for (int count = 0; count < 100; count++)
        plans.push_back(new Plan);
    pthread_create(&thread, nullptr, work, nullptr);
    sem_wait(&started);
    puts("ready");
    fflush(stdout);
    getchar();
    _exit(0);
}
"""


def test_native_holders_are_named_by_symbol_or_offset_and_by_class():
    named = executable("named", NATIVE_HOLDERS, "-pthread", language="c++")
    output_of(tool("strip", "binutils"), "-o", "stripped", named)
    with Target(named) as target:
        snapshot = target.snapshot()
    assert_holds(snapshot, {"plans in named": 1, "a block on a thread's stack": 2,
                            "a block in a thread-local variable": 3})
    assert "plans.<Plan> in named" in all_paths(snapshot)

    offset = int(re.findall(r"(\w+) b plans", output_of(tool("nm", "binutils"), "-C", named))[0], 16)
    with Target("./stripped") as target:
        assert f"a global.<Plan> in stripped (+{offset:#x})" in all_paths(target.snapshot())
