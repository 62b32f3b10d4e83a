"""Gradient descent that gives the same result for the same seed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch

from rigwatch_models.memory import keep_freed_memory
from rigwatch_models.training.options import OnProgress, silent


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Also uses one thread, since sums split over threads round differently on each PC."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


def descend(
    parameters: Iterable[torch.Tensor],
    loss: Callable[[], torch.Tensor],
    steps: int,
    rate: float,
    progress: OnProgress = silent,
) -> None:
    """AdamW. The rate rises for a tenth of the steps and then falls to zero."""
    keep_freed_memory()
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=0.05, fused=True)
    for step in range(steps):
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = rate * min(10 * done, (1 - done) / 0.9)
        optimiser.zero_grad()
        torch.autograd.backward(loss())
        optimiser.step()
        progress(1 / steps)
