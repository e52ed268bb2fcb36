"""An application that is installed beside its libraries is the user's own code, however it is started."""

import zipapp

import pytest
from attaching import Attachment
from harness import MIB, Process

PYTHON = "/usr/bin/python3"
pytestmark = pytest.mark.tuned

# Each way of working keeps a large block that a library makes, on the line that is marked.
APPLICATION = """\
import multiprocessing, sys, threading
import frames
KEPT = []

def work():
    KEPT.append(frames.read())  # allocates

def serve():
    how = sys.argv[-1]
    if how == "thread":
        worker = threading.Thread(target=frames.call, args=[work])
    elif how in multiprocessing.get_all_start_methods():
        worker = multiprocessing.get_context(how).Process(target=frames.call, args=[work])
    else:
        if how == "wait":
            print("waiting", flush=True)
            sys.stdin.readline()
        return work()
    worker.start()
    worker.join()
"""
LINE = APPLICATION.splitlines().index("    KEPT.append(frames.read())  # allocates") + 1
FILES = {
    "shop/__init__.py": "",
    "shop/core.py": APPLICATION,
    "shop/__main__.py": "from shop.core import serve\nif __name__ == '__main__':\n    serve()\n",
    "shop/wrapped.py": "import frames, shop.core\ndef command():\n    shop.core.serve()\n"
                       "start = frames.decorate(command)\n",
    "frames/__init__.py": "def read():\n    return bytearray(20 << 20)\n"
                          "def call(function):\n    function()\n"
                          "def decorate(function):\n    return lambda: function()\n",
    "gunicorn/__init__.py": "import importlib, frames\n"
                            "def import_app(name):\n    return importlib.import_module(name)\n"
                            "def run():\n    frames.call(import_app('shop.core').serve)\n",
}


class Environment:
    """A virtual environment in which the application and its libraries are installed."""

    def __init__(self, folder):
        self.folder = folder
        self.packages = folder / "lib/python3.11/site-packages"
        self.env = {"PYTHONPATH": self.packages}
        for name, text in FILES.items():
            (self.packages / name).parent.mkdir(parents=True, exist_ok=True)
            (self.packages / name).write_text(text)

    def script(self, name, module, function):
        path = self.folder / "bin" / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!{PYTHON}\nimport re\nimport sys\nfrom {module} import {function}\n"
                        f"if __name__ == '__main__':\n    sys.argv[0] = re.sub('[.]exe$', '', sys.argv[0])\n"
                        f"    sys.exit({function}())\n")
        path.chmod(0o755)
        return path


@pytest.fixture
def venv(tmp_path):
    return Environment(tmp_path / "venv")


def blamed(recording):
    (row,) = (row for row in recording.rows("hotspots", "--by", "python", "--heap", "malloc")
              if row["bytes"] >= 20 * MIB)
    return row["file"], row["line"]


@pytest.mark.parametrize("how", ["direct", "thread", "fork", "spawn", "forkserver"])
def test_a_console_script(record_once, venv, how):
    recording = record_once(venv.script("till", "shop.core", "serve"), how, env=venv.env, compare=False)
    assert blamed(recording) == (str(venv.packages / "shop/core.py"), LINE)


@pytest.mark.parametrize("start", ["module", "file", "link", "decorated", "server", "command"])
def test_other_ways_to_start(record_once, venv, tmp_path, start):
    (tmp_path / "shop-server").symlink_to(venv.script("till", "shop.core", "serve"))
    command = {
        "module": [PYTHON, "-m", "shop", "thread"],
        "file": [PYTHON, venv.packages / "shop/__main__.py", "thread"],
        "link": [tmp_path / "shop-server"],
        "decorated": [venv.script("wrapped", "shop.wrapped", "start")],
        "server": [venv.script("gunicorn", "gunicorn", "run")],
        "command": [PYTHON, "-c", "from shop.cli import main; main()"],
    }[start]
    (venv.packages / "shop/cli.py").write_text("import shop.core\ndef main():\n    shop.core.serve()\n")
    assert blamed(record_once(*command, env=venv.env, compare=False)) == (str(venv.packages / "shop/core.py"), LINE)


@pytest.mark.parametrize("launcher", [("till", "shop.core", "serve"), ("gunicorn", "gunicorn", "run")])
def test_an_application_outside_site_packages(record_once, venv, tmp_path, launcher):
    (tmp_path / "src").mkdir()
    (venv.packages / "shop").rename(tmp_path / "src/shop")
    env = {"PYTHONPATH": f"{venv.packages}:{tmp_path}/src"}
    recording = record_once(venv.script(*launcher), env=env, compare=False)
    assert blamed(recording) == (str(tmp_path / "src/shop/core.py"), LINE)


def test_a_zipped_application(record_once, venv, tmp_path):
    (tmp_path / "src").mkdir()
    (venv.packages / "shop").rename(tmp_path / "src/shop")
    zipapp.create_archive(tmp_path / "src", tmp_path / "shop.pyz", main="shop.core:serve")
    recording = record_once(PYTHON, tmp_path / "shop.pyz", env=venv.env, compare=False)
    assert blamed(recording) == (str(tmp_path / "shop.pyz/shop/core.py"), LINE)


def test_a_package_that_the_users_script_calls_is_a_library(record_once, venv, tmp_path):
    (tmp_path / "mine.py").write_text("import shop.core\nshop.core.work()\n")
    recording = record_once(PYTHON, tmp_path / "mine.py", env=venv.env, compare=False)
    assert blamed(recording) == (str(tmp_path / "mine.py"), 2)


@pytest.mark.ptrace
def test_an_application_that_was_imported_before_the_attach(venv):
    with Process(venv.script("till", "shop.core", "serve"), "wait", env=venv.env) as target:
        target.expect("waiting")
        with Attachment(target.pid) as attachment:
            target.finish()
            attachment.ended()
    assert blamed(attachment.recording) == (str(venv.packages / "shop/core.py"), LINE)
