"""A thread that sends the calls of other threads in shared requests.

Each system call hands the interpreter lock to another thread, which costs more than the call itself when many wait for
it. So requests are paced by the number of threads that are calling: the pause is about what one call from each of them
takes, which keeps the interpreter busy. With a few threads there is no pause.
"""

import asyncio
import threading
from collections import deque
from typing import Any

from ._batcher import Batcher
from ._endpoint import Endpoint

_PAUSE_PER_THREAD = 30e-6
# The event loop's timers are no finer.
_SHORTEST_PAUSE = 0.001
# Threads are counted among this many calls, which also bounds the pause.
_LATEST_CALLS = 128


class Helper:
    def __init__(self, endpoint: Endpoint) -> None:
        # Only the helper's thread sets this, so an interrupted caller cannot leave it wrong.
        self.pacing = False
        self._arrived: deque[tuple[bytes, _Answer]] = deque()
        self._callers: deque[int] = deque(maxlen=_LATEST_CALLS)
        self._loop = asyncio.new_event_loop()
        self._batcher = Batcher(endpoint, self._loop)
        threading.Thread(target=self._run, name="checkgate", daemon=True).start()

    def send(self, operation: bytes) -> Any:
        answer = _Answer()
        self._arrived.append((operation, answer))
        if not self.pacing:
            self._loop.call_soon_threadsafe(self._wake)
        return answer.wait()

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._batcher.close)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_forever()

    def _wake(self) -> None:
        if not self.pacing:
            self._send_arrived()

    def _send_arrived(self) -> None:
        pause = _PAUSE_PER_THREAD * len(set(self._callers))
        # Set before the queue is emptied: a call that arrives after that and finds it false wakes this thread.
        self.pacing = bool(self._arrived) and pause >= _SHORTEST_PAUSE
        if self.pacing:
            self._loop.call_later(pause, self._send_arrived)
        calls = [self._arrived.popleft() for _ in range(len(self._arrived))]
        self._callers.extend(answer.caller for _, answer in calls)
        self._batcher.send_now(calls)


class _Answer:
    """What a thread waits on. A `concurrent.futures.Future` would take several locks to do the same."""

    __slots__ = ("_error", "_pending", "_settled", "_value", "caller")

    def __init__(self) -> None:
        self.caller = threading.get_ident()
        self._error: BaseException | None = None
        self._settled = False
        self._pending = threading.Lock()
        self._pending.acquire()

    def wait(self) -> Any:
        self._pending.acquire()
        if self._error is not None:
            raise self._error
        return self._value

    def done(self) -> bool:
        return self._settled

    def set_result(self, value: Any, /) -> None:
        self._value = value
        self._settled = True
        self._pending.release()

    def set_exception(self, error: BaseException, /) -> None:
        self._error = error
        self.set_result(None)
