"""The paths that a snapshot gives its holders, on the system's Python, and on conda-forge's if they are installed."""

import os
import sys
from pathlib import Path

import pytest
from frame_layouts import assert_frame_layouts_match_headers

ENVIRONMENTS = Path(os.environ.get("MEMTRACK_CONDA", "/nonexistent"))
PYTHONS = {"system": sys.executable}
PYTHONS.update((path.parents[1].name, path) for path in sorted(ENVIRONMENTS.glob("python-*/bin/python")))


@pytest.fixture(params=PYTHONS)
def python(request):
    return PYTHONS[request.param]


def test_the_offsets_in_frames_are_those_in_the_headers(python):
    assert_frame_layouts_match_headers(python)
