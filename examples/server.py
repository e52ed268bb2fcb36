"""Answers made-up requests with a model until it is stopped. See docs/tasks/server-has-grown.md.

It caches each request's features, and never evicts any.
"""

import itertools
import time

import torch
from torch import Tensor, nn

torch.set_num_threads(1)
encoder = nn.Linear(64, 512)
head = nn.Linear(512, 10)
cache: dict[int, Tensor] = {}


@torch.no_grad()
def handle(request_id: int, tokens: Tensor) -> int:
    if request_id not in cache:
        cache[request_id] = encoder(tokens)
    return int(head(cache[request_id]).mean(dim=0).argmax())


EARLIER_REQUESTS = 3000  # these stand for the hours that it has been running
for number in range(EARLIER_REQUESTS):
    handle(number, torch.rand(32, 64))
print("ready", flush=True)
for number in itertools.count(EARLIER_REQUESTS):
    handle(number, torch.rand(32, 64))
    time.sleep(0.01)
