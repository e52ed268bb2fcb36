"""Builds a residual network block by block, so that one line gains 40 MiB over many calls, and then runs it."""

import torch
from torch import nn


def convolution(inputs, outputs, stride):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs))


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(convolution(inputs, outputs, stride), nn.ReLU(), convolution(outputs, outputs, 1))
        self.shortcut = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, images):
        return torch.relu(self.body(images) + self.shortcut(images))


torch.set_num_threads(1)
widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
blocks = [Block(inputs, outputs) for inputs, outputs in zip(widths, widths[1:])]
model = nn.Sequential(convolution(3, 64, 2), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 100)).eval()
with torch.no_grad():
    for batch in range(25):
        model(torch.rand(2, 3, 48, 48))
