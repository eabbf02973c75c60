"""Which device and precision to compute with."""

import os
import platform

import torch


def pick_device(device: str | torch.device | None = None) -> torch.device:
    """The given device, else CUDA, else Apple's MPS, else the CPU."""
    if device is not None:
        return torch.device(device)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def pick_dtype(device: torch.device) -> torch.dtype:
    """Half precision on CUDA, float32 elsewhere."""
    if device.type != "cuda":
        return torch.float32
    # A T4 claims bfloat16 too, but emulates it slowly.
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float16


def describe(device: torch.device) -> str:
    """The hardware in a few words, for stored results and benchmarks."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    threads = f"{torch.get_num_threads()} of {os.cpu_count()} threads"
    return f"{platform.machine()} {device.type.upper()}, {threads}"
