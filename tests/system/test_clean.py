"""Programs with nothing wrong give no finding, and pass both gates. verdicts.py says how to repeat them under load."""

import pytest
from verdicts import assert_clean, each_clean_program

pytestmark = [pytest.mark.slow, pytest.mark.tuned]


@each_clean_program(["asyncio_pipeline.py", "bounded_caches.py", "dataset_up_front.py", "http_server.py",
                     "import_torch.py", "late_imports.py", "loader_workers.py", "phases.c", "residual_network.py",
                     "sawtooth.py", "train_mlp.py"])
def test_there_is_no_finding(record_once, name):
    assert_clean(record_once, name)
