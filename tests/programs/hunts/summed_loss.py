"""The running loss is a sum of tensors, not of floats, so it keeps the graph of every batch and what that has saved.

Right answer: 75 MiB of activations keeps growing, from the line that runs the model.
The cause is that of https://github.com/BatsResearch/labelmodels/issues/4
"""

import time

import torch
from torch import nn

torch.set_num_threads(1)
model = nn.Sequential(nn.Linear(8, 1024), nn.Tanh(), nn.Linear(1024, 1))
running_loss = 0
for batch in range(300):
    predictions = model(torch.rand(64, 8))  # /* @allocates */
    running_loss += predictions.square().mean()
    time.sleep(0.003)
