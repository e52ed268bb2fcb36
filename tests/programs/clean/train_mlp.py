"""Trains a small network with Adam, whose state appears in the first step, and keeps each loss as a float."""

import torch
from torch import nn

torch.set_num_threads(2)
model = nn.Sequential(nn.Linear(64, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10))
optimizer = torch.optim.Adam(model.parameters())
losses = []
for step in range(200):
    features = torch.rand(64, 64)
    loss = nn.functional.cross_entropy(model(features), features[:, :10].argmax(dim=1))
    optimizer.zero_grad(set_to_none=True)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
with torch.no_grad():
    for batch in range(50):
        model(torch.rand(256, 64)).argmax(dim=1)
