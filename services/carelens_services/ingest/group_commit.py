"""Group commit: concurrent POSTs share one database transaction."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

# Keeps a transaction short, and a list of parameters within what a database takes.
MAX_GROUP_SIZE = 100
# A commit costs more than several batches, so a busy server makes few large groups.
BATCH_WAIT_TIMEOUT_S = 0.025

logger = logging.getLogger(__name__)


class GroupCommitter[Item, Result]:
    """Calls `commit` in a thread, once for all the items that are waiting.

    `commit` returns a result for each item, and must not block long on any of them.
    """

    def __init__(self, commit: Callable[[Sequence[Item]], Sequence[Result]]) -> None:
        self._commit = commit
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._waiting: list[tuple[Item, asyncio.Future[Result | None]]] = []
        self._task: asyncio.Task[None] | None = None
        self._expected_count = 1
        self._group_ready = asyncio.Event()

    async def __call__(self, item: Item) -> Result | None:
        """Add `item` to the next group and return its result.

        Return None if the group raised; the caller then retries `item` alone.
        """
        result: asyncio.Future[Result | None] = asyncio.Future()
        self._waiting.append((item, result))
        if len(self._waiting) >= self._expected_count:
            self._group_ready.set()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._process_groups())
        return await result

    async def aclose(self) -> None:
        """Commit the items that are waiting, then stop the thread."""
        if self._task:
            await self._task
        self._executor.shutdown()

    async def _process_groups(self) -> None:
        while self._waiting:
            await self._wait_for_group()
            group = self._waiting[:MAX_GROUP_SIZE]
            del self._waiting[:MAX_GROUP_SIZE]
            await self._commit_group(group)
            self._expected_count = min(len(group) + len(self._waiting), MAX_GROUP_SIZE)

    async def _wait_for_group(self) -> None:
        """Wait briefly for a group as large as the last. A lone device never waits."""
        if len(self._waiting) < self._expected_count:
            self._group_ready.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(BATCH_WAIT_TIMEOUT_S):
                    await self._group_ready.wait()

    async def _commit_group(
        self, group: list[tuple[Item, asyncio.Future[Result | None]]]
    ) -> None:
        items, loop = [item for item, _ in group], asyncio.get_running_loop()
        results: Sequence[Result | None] = [None] * len(group)
        try:
            results = await loop.run_in_executor(self._executor, self._commit, items)
        except Exception:
            message = "Group commit failed (batch_count=%d); retrying each batch alone"
            logger.warning(message, len(items), exc_info=True)
        for (_, future), result in zip(group, results, strict=True):
            if not future.cancelled():
                future.set_result(result)
