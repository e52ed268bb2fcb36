"""A tool that imports what it needs only when it gets there: between two spells of work, and at its end."""

import hashlib
import importlib
import json
import time


def work():
    for number in range(100):
        text = json.dumps([{"id": index, "name": f"row {number}-{index}"} for index in range(300)])
        hashlib.sha256(text.encode()).hexdigest()
        time.sleep(0.002)


def load_plugins():
    for name in ("argparse", "asyncio", "concurrent.futures", "csv", "ctypes", "decimal", "doctest", "email.mime.text",
                 "http.server", "logging.handlers", "multiprocessing.pool", "pydoc", "sqlite3", "ssl", "statistics",
                 "tarfile", "unittest.mock", "urllib.request", "xml.dom.minidom", "xmlrpc.client", "zipfile"):
        importlib.import_module(name)


def average():
    import numpy as np
    return np.arange(100).mean()


def predict():
    import torch
    return torch.ones(3).sum().item()


work()
load_plugins()
work()
average()
work()
predict()
