"""Sends the calls of plain threads.

A call that finds a free socket uses it from its own thread, with no hand-over. When all are busy, calls go to a helper
thread that sends them in shared requests.
"""

import threading
import weakref
from typing import Any

from ._direct import DirectSocket
from ._endpoint import Endpoint
from ._helper import Helper

# A lone run has a checkpoint and a task's writes in flight together.
_DIRECT_SOCKETS = 2


class BlockingSender:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._free = [DirectSocket(endpoint) for _ in range(_DIRECT_SOCKETS)]
        self._helper: Helper | None = None
        self._starting = threading.Lock()
        for direct in self._free:
            weakref.finalize(self, direct.close)

    def send(self, operation: bytes) -> Any:
        if self._helper and self._helper.pacing:
            return self._helper.send(operation)
        try:
            direct = self._free.pop()
        except IndexError:
            return (self._helper or self._start_helper()).send(operation)
        try:
            return direct.send(operation)
        finally:
            self._free.append(direct)

    def _start_helper(self) -> Helper:
        with self._starting:
            if self._helper is None:
                self._helper = Helper(self._endpoint)
                # At exit the helper must outlive other handlers, which may still save.
                weakref.finalize(self, self._helper.stop).atexit = False
            return self._helper
