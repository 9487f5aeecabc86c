"""The processes that train one network together. Alone, each method does next to nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from stages.runtime import torchrun

PATIENCE = timedelta(days=1)
"""The leader may be waiting for a lock. torchrun ends the others if it dies."""


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    @property
    def is_leader(self) -> bool:
        """Whether this is the first process, which alone holds the lock and writes the artifact."""
        return self.rank == 0

    def broadcast(self, value: Any) -> Any:
        """Return the leader's `value` in every process."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]

    def wait(self) -> None:
        if self.size > 1:
            dist.barrier()

    def mean(self, values: Tensor) -> list[float]:
        if self.size > 1:
            dist.all_reduce(values)
        return (values / self.size).tolist()

    def average(self, gradients: list[Tensor]) -> None:
        """Replace each gradient by its mean over the processes."""
        if self.size > 1:
            joined = torch.cat([gradient.flatten() for gradient in gradients]) / self.size
            dist.all_reduce(joined)
            for own, mean in zip(
                gradients, joined.split([g.numel() for g in gradients]), strict=True
            ):
                own.copy_(mean.view_as(own))

    def share_buffers(self, network: nn.Module) -> None:
        """Give every process the leader's running statistics, since each saw its own batches."""
        for buffer in network.buffers() if self.size > 1 else ():
            dist.broadcast(buffer, 0)


ALONE = ProcessGroup()


@contextmanager
def torchrun_group(device: torch.device) -> Iterator[ProcessGroup]:
    if torchrun.world_size() == 1:
        yield ALONE
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # Imported later, as by an optimiser, its default arguments would hold on to the group. The
    # group's threads would then outlive it, and can abort the process as Python shuts down.
    import_module("torch.distributed.nn.functional")
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    yield ProcessGroup(torchrun.rank(), torchrun.world_size())
    # Not after an error: NCCL would wait for the others, which are waiting for this process.
    dist.destroy_process_group()
