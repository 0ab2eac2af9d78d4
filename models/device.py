"""Where the numerics run."""

import logging
import re
from dataclasses import dataclass
from functools import cache

import torch

# torch's own is a RuntimeError, and no MemoryError.
OUT_OF_MEMORY = (MemoryError, torch.OutOfMemoryError)
# When the driver or a library runs out, and not torch's allocator, only the message tells.
_GPU_FULL = re.compile(r"CUDA (driver )?error: out of memory|CU[A-Z]+_STATUS_ALLOC_FAILED")


@dataclass(frozen=True)
class Choice:
    device: torch.device
    gpu_fault: str | None = None
    """Why `auto` passed over this machine's GPU."""

    def __str__(self) -> str:
        return f"{self.device}, as the GPU failed: {self.gpu_fault}" if self.gpu_fault else str(self.device)


def choose(name: str = "auto") -> torch.device:
    """Return the device that `try_out` settles on, and say if it passed over a GPU."""
    choice = try_out(name)
    if choice.gpu_fault:
        _say_once(f"Using the CPU, as the GPU failed: {choice.gpu_fault}")
    return choice.device


def try_out(name: str) -> Choice:
    """Return the named device. `auto` is the GPU if it can compute, and otherwise the CPU.

    This starts CUDA, so the process must not fork afterwards. Raises ValueError.
    """
    name = read_name(name)
    if name == "cpu" or (name == "auto" and not (torch.cuda.is_available() or torch.cuda.device_count())):
        return Choice(torch.device("cpu"))
    gpu = torch.device("cuda" if name == "auto" else name)
    if name != "auto" and (gpu.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"The device {name} was asked for, but this machine has no such GPU.")
    try:
        _compute_on(gpu)
    except Exception as error:  # An old driver, an old card and a missing library each raise another type.
        fault = str(error).strip().partition("\n")[0] or type(error).__name__
        if name == "auto":
            return Choice(torch.device("cpu"), fault)
        if not gpu_is_full(error):
            raise ValueError(f"The device {name} was asked for, but it fails: {fault}") from error
    return Choice(gpu)


def read_name(name: str) -> str:
    """Check a device's name without touching the device. Raises ValueError."""
    name = name.strip().lower()
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9]\d?))?", name):
        raise ValueError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    return name


def gpu_is_full(error: BaseException) -> bool:
    """Return whether this is a passing fault, which says nothing of the scan or the bundle."""
    is_reported = isinstance(error, RuntimeError) and _GPU_FULL.search(str(error)) is not None
    return is_reported or isinstance(error, torch.OutOfMemoryError)


@cache
def _say_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _compute_on(device: torch.device) -> None:
    """Use the driver, torch's own kernels and both libraries of linear algebra, and wait for the answer."""
    matrix = torch.eye(3).to(device) + 1
    torch.linalg.svdvals(matrix @ matrix).sum().item()
