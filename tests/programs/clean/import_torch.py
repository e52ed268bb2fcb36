"""Imports PyTorch, which takes a second and keeps about 100 MiB, and does nothing else."""

import torch  # noqa: F401
