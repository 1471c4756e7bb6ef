"""The processes that share a run: one, or as many as `torchrun` started."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from siamtrack.networks.devices import checked_device

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    local_rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """Whether this process reports and saves."""
        return self.rank == 0

    def share(self, module: nn.Module) -> nn.Module:
        """Average the gradients of the parameters that train now over all processes."""
        return module if self.size == 1 else DistributedDataParallel(module, broadcast_buffers=False)

    @contextmanager
    def one_first(self) -> Iterator[None]:
        """One process on each machine runs the block before the others do, to fill caches."""
        if self.size > 1 and self.local_rank > 0:
            distributed.barrier()
        yield
        if self.size > 1 and self.local_rank == 0:
            distributed.barrier()


@contextmanager
def join_group(device: str) -> Iterator[ProcessGroup]:
    if platform.libc_ver()[0] == "glibc":
        # By default glibc hands each large tensor back to the kernel, and faults it in again on the next step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    if not distributed.is_torchelastic_launched():
        yield ProcessGroup(checked_device(device))
        return
    local_rank = int(os.environ["LOCAL_RANK"])
    own = checked_device(f"cuda:{local_rank}" if device == "cuda" else device)
    if own.type == "cuda":
        torch.cuda.set_device(own)
    # The others wait while the first process unpacks videos or validates.
    distributed.init_process_group("nccl" if own.type == "cuda" else "gloo", timeout=timedelta(days=1))
    try:
        yield ProcessGroup(own, distributed.get_rank(), local_rank, distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
