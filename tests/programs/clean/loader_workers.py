"""Trains for three epochs. The DataLoader forks two new workers for each, and they pass batches in shared memory."""

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Noise(Dataset):
    def __len__(self):
        return 1920

    def __getitem__(self, index):
        return torch.rand(3, 16, 16), index % 10


torch.set_num_threads(1)
model = nn.Sequential(nn.Flatten(), nn.Linear(768, 256), nn.ReLU(), nn.Linear(256, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
loader = DataLoader(Noise(), batch_size=32, shuffle=True, num_workers=2, multiprocessing_context="fork")
for epoch in range(3):
    for images, labels in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
