"""A forward hook saves a layer's input for the backward pass, which takes it out again. An evaluation has none.

Right answer: 75 MiB of tensors keeps growing, from the line in forward() that computes them.
The cause is that of https://github.com/meta-pytorch/opacus/issues/176
"""

import time

import torch
from torch import nn


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.hidden = nn.Linear(8, 1024)
        self.head = nn.Linear(1024, 1)

    def forward(self, features):
        activations = torch.relu(self.hidden(features))  # /* @allocates */
        return self.head(activations)


torch.set_num_threads(1)
saved = []
network = Network()
network.head.register_forward_hook(lambda layer, inputs, output: saved.append(inputs[0].detach()))
for step in range(150):
    network(torch.rand(64, 8)).sum().backward()
    saved.pop()
    time.sleep(0.002)
with torch.no_grad():
    for batch in range(300):
        network(torch.rand(64, 8))
        time.sleep(0.002)
