"""Where the numerics run."""

import re

import torch

# torch's own is a RuntimeError, and no MemoryError.
OUT_OF_MEMORY = (MemoryError, torch.OutOfMemoryError)


def choose(name: str = "auto") -> torch.device:
    """Return the named device; `auto` is CUDA when there is one, and otherwise the CPU."""
    name = name.strip().lower()
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise ValueError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"The device {name} was asked for, but this machine has no such GPU.")
    return device
