"""Training keeps the output of every step, with its graph. An evaluation follows, which keeps nothing.

Right answer: 75 MiB grew at the marked line, and then stopped.
"""

import time

import torch
from torch import nn

torch.set_num_threads(1)
model = nn.Linear(16, 1024)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
outputs = []
for step in range(300):
    output = model(torch.rand(64, 16))  # /* @allocates */
    optimizer.zero_grad()
    output.square().mean().backward()
    optimizer.step()
    outputs.append(output)
    time.sleep(0.002)

with torch.no_grad():
    for batch in range(400):
        model(torch.rand(64, 16)).square().mean().item()
        time.sleep(0.002)
