"""The processes of torch.distributed as a pipeline, in which each has some of a model's layers."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import torch.distributed as distributed

from tilewright._native import Error


class Ranks:
    """Without a group, this process is the only rank."""

    def __init__(self, group: Any = None) -> None:
        self._group = group
        self.rank: int = distributed.get_rank(group) if group else 0
        self.count: int = distributed.get_world_size(group) if group else 1
        self.is_last = self.rank + 1 == self.count

    @staticmethod
    def join() -> "Ranks":
        """Those of the default group, which is started from torchrun's variables if need be."""
        if not distributed.is_initialized():
            try:
                distributed.init_process_group("gloo")
            except ValueError as error:
                raise Error(f"a distributed model must be started by torchrun: {error}") from error
        return Ranks(distributed.group.WORLD)

    @contextlib.contextmanager
    def _exchanging(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            raise Error(f"rank {self.rank} has lost another rank: {error}") from error

    def receive(self, shape: tuple[int, ...]) -> Any:
        """Floats from the rank before."""
        values = torch.empty(shape)
        with self._exchanging():
            distributed.recv(values, self.rank - 1, self._group)
        return values.numpy()

    def send(self, values: Any) -> None:
        with self._exchanging():
            distributed.send(torch.tensor(values), self.rank + 1, self._group)

    def total(self, integers: Any) -> Any:
        """The sum of what all ranks give."""
        if self.count == 1:
            return np.asarray(integers, np.int64)
        values = torch.tensor(integers, dtype=torch.int64)
        with self._exchanging():
            distributed.all_reduce(values, group=self._group)
        return values.numpy()
