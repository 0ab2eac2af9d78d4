"""Where the numerics run."""

import torch


def choose(name: str = "auto") -> torch.device:
    """Return the named device; `auto` is CUDA when there is one, and otherwise the CPU."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return torch.device(name)
