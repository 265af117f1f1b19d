"""A cell's tasks on a dask cluster, which is watched so that a run never hangs."""

import asyncio
import itertools
import statistics
from collections.abc import Callable, Iterable

from distributed import Client, Future, KilledWorker, as_completed
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError

from gpexp.pipeline.batch.fleet import Fleet
from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.execution.compute import Report, save, tasks_of
from gpexp.pipeline.execution.worker import Share, running_workers
from gpexp.pipeline.planning.cells import Cell

Advance = Callable[[float], None]  # takes the share of a cell that is done

_PROGRESS_SECONDS = 10
_SILENT = "the dask scheduler stopped answering"


class Submitter:
    """Cells fail once the scheduler has been silent, or without workers, for `timeout` seconds.

    Workers from a batch queue may take its `wait`, the first and every later one.
    """

    def __init__(self, client: Client, settings: DaskSettings, fleet: Fleet | None) -> None:
        self.client, self.timeout, self._fleet = client, settings.timeout, fleet
        queue, self._is_local = settings.jobqueue, settings.is_local
        self._patience = queue["wait"] if queue else settings.timeout
        self._threads_asked = queue["jobs"] * queue["cores"] if queue else 0

    async def compute(self, cell: Cell, report: Report, advance: Advance) -> float:
        """The processor time that its tasks took, but for the few that waited for the compiler."""
        parts: dict[Future, range | None] = {}
        watchdog = asyncio.create_task(self._watch(parts))
        work = asyncio.create_task(self._run_tasks(cell, parts))
        progress = asyncio.create_task(_show_progress(cell, parts, report, advance))
        try:
            await asyncio.wait([watchdog, work], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                watchdog.result()
            if work.cancelled() or (work.exception() and self.client.status != "running"):
                raise OSError(_SILENT)
            shares = work.result()
        except KilledWorker:
            raise OSError("dask workers kept dying on this cell; they may be out of memory") from None
        except (CommClosedError, FutureCancelledError):
            raise OSError(_SILENT) from None
        finally:
            for task in (watchdog, work, progress):
                task.cancel()
        save(cell, shares, report)
        return len(shares) * statistics.median_low(share.cpu_seconds for share in shares)

    async def _run_tasks(self, cell: Cell, futures: dict[Future, range | None]) -> list[Share]:
        task, parts = tasks_of(cell, self._threads_asked or sum((await self.client.nthreads()).values()))
        futures.update((self.client.submit(task, part, pure=False), part) for part in parts)
        try:
            if self._is_local:
                return await self.client.gather(list(futures))
            # A result is lost with the worker that holds it, and the cell may outlast any one worker.
            shares = {}
            async for future in as_completed(futures, loop=self.client.loop):
                shares[future.key] = await future
                future.release()
            return [shares[future.key] for future in futures]
        finally:
            for future in futures:
                future.release()

    async def _watch(self, futures: Iterable[Future]) -> None:
        """Never returns."""
        clock = asyncio.get_running_loop().time
        staffed_at = clock()
        while clock() - staffed_at <= self._patience:
            try:
                if self.client.status != "running":
                    raise ConnectionError
                if await asyncio.wait_for(self.client.run_on_scheduler(running_workers), self.timeout):
                    staffed_at = clock()
            except (OSError, RuntimeError):
                raise OSError(_SILENT) from None
            if self._fleet and self._fleet.failure:
                raise OSError(self._fleet.failure)
            hopeless = self._fleet.growth.hopeless if self._fleet else {}
            if causes := hopeless and [hopeless[future.key] for future in futures if future.key in hopeless]:
                raise OSError(causes[0])
            await asyncio.sleep(min(2, self.timeout / 4))
        why = f"; {self._fleet.waiting}" if self._fleet else ""
        raise OSError(f"the dask scheduler has had no workers for {self._patience:g} s{why}")


async def _show_progress(
    cell: Cell, parts: dict[Future, range | None], report: Report, advance: Advance
) -> None:
    for second in itertools.count(1):
        await asyncio.sleep(1)
        left = sum(len(part or ()) for future, part in parts.items() if not future.done())
        advance(sum(future.done() for future in parts) / (len(parts) + 1))  # saving is still to come
        if second % _PROGRESS_SECONDS == 0:
            report(f"{cell.label}: {cell.repeats - left} of {cell.repeats} {cell.repeat}s done")
