"""One model's runners: which gets which windows, and what happens when one fails."""

import functools
import selectors
import sys
import time

from shardrun.api.errors import UsageError
from shardrun.api.models import loading
from shardrun.api.models.batching import MAX_BATCH_TOKENS, Request, Window, WindowQueue
from shardrun.api.models.messages import CPU, Model
from shardrun.api.models.runner import Failure, Runner
from shardrun.api.processes import tune_memory

_CPU_BATCH_TOKENS = 1024  # a core runs windows one by one, and takes several only to save on messages
_ATTEMPTS = 4  # at a window that is alone in its batch, or at loading the model again
_REST_SECONDS = 60
_HUNG_SECONDS = 600  # for one batch on a GPU


class Pool:
    """A model's runners: one on each of its devices, or on each core. Raises UsageError if loading fails."""

    def __init__(self, model: Model, cores: int, deaths: int, selector: selectors.BaseSelector) -> None:
        self._model, self._selector = model, selector
        devices = loading.find_devices(model)
        self._on_cpu = devices == [CPU]
        self._shared = None
        if self._on_cpu:
            self._shared, devices = loading.LoadedModel(model, CPU), devices * cores
            tune_memory()
        self._first_limit = (_CPU_BATCH_TOKENS if self._on_cpu else MAX_BATCH_TOKENS) >> deaths
        self._limits = dict.fromkeys(devices, self._first_limit)  # the most tokens in a batch
        self._queue, self._last_used = WindowQueue(), time.monotonic()
        self._restarts: list[tuple[float, str]] = []  # when to restart a runner, and on which device
        self._failed_loads = 0
        self._runners: list[Runner] = []
        for device in devices:
            self._start(device)
        for runner in self._runners:
            if isinstance(failure := runner.receive(), Failure):
                self.close()
                raise self._error(runner, failure)

    @property
    def idle_seconds(self) -> float:
        return time.monotonic() - self._last_used

    def add(self, request: Request) -> None:
        self._queue.add(Window(request, place, tokens) for place, tokens in enumerate(request.windows))

    def dispatch(self) -> None:
        """Give each idle runner a batch, and restart the runners that are due."""
        now = time.monotonic()
        for runner in self._runners:
            while runner.batch is None and self._queue:
                if batch := self._next_batch(runner.device):
                    runner.send(batch)
            if runner.batch is not None:
                self._last_used = now
            if runner.batch and not self._on_cpu and now - runner.sent > _HUNG_SECONDS:
                runner.kill()
        self._restarts.sort()
        while self._restarts and (self._restarts[0][0] <= now or (self._queue and not self._runners)):
            self._start(self._restarts.pop(0)[1])
            self._last_used = now

    def _next_batch(self, device: str) -> list[Window]:
        limit = self._limits[device]
        if self._on_cpu:  # leave some for every core
            limit = min(limit, self._queue.tokens // (2 * len(self._runners)))
        return [window for window in self._queue.take(limit) if not window.request.is_answered]

    def _start(self, device: str) -> None:
        self._runners.append(runner := Runner(self._model, device, self._shared))
        self._selector.register(runner, selectors.EVENT_READ, functools.partial(self._receive, runner))

    def _receive(self, runner: Runner) -> None:
        batch, outcome = runner.batch, runner.receive()
        if isinstance(outcome, Failure):
            return self._replace(runner, batch, outcome)
        self._failed_loads = 0
        for window, logits in zip(batch or (), outcome, strict=True):
            window.request.set_logits(window.place, logits)

    def _replace(self, runner: Runner, batch: list[Window] | None, failure: Failure) -> None:
        """Put a failed runner's windows back, and have it restarted with less to do."""
        self._remove(runner)
        device, is_loading = runner.device, batch == []
        if batch and len(batch) == 1:
            batch[0].failures += 1
            if batch[0].failures >= _ATTEMPTS:
                batch[0].request.answer(self._error(runner, failure))
                self._limits[device] = self._first_limit  # the batches' size wasn't the cause
        elif batch:
            self._limits[device] = min(self._limits[device], len(batch) * batch[0].length // 2)
        self._queue.add(batch or ())
        if is_loading:
            self._failed_loads += 1
        while self._queue and not self._runners and self._failed_loads >= _ATTEMPTS:
            for window in self._queue.take(MAX_BATCH_TOKENS):
                window.request.answer(self._error(runner, failure))
        # On the CPU, memory is saved by running fewer windows at once.
        pause = _REST_SECONDS if is_loading or (self._on_cpu and failure.may_be_memory) else 0
        self._restarts.append((time.monotonic() + pause, device))
        how = f" with batches of up to {self._limits[device]:,} tokens" if batch and len(batch) > 1 else ""
        print(f"{self._error(runner, failure)} Restarting it{how}.", file=sys.stderr)

    def _error(self, runner: Runner, failure: Failure) -> UsageError:
        return UsageError(f"The model {self._model.name} failed on {runner.device}: {failure.cause}.")

    def _remove(self, runner: Runner) -> None:
        self._runners.remove(runner)
        self._selector.unregister(runner)
        runner.close()

    def close(self) -> None:
        while self._runners:
            self._remove(self._runners[-1])
