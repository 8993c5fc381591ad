"""A server process that a test can stop, kill, freeze and restart."""

import atexit
import contextlib
import functools
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

HOST = "127.0.0.1"
_reservations = []


def wait_until(condition, what="a condition", *, timeout=30, interval=0.05, ignoring=()):
    """Polls until `condition()` is truthy, and returns its value."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := condition():
                return last
        except ignoring as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}; last saw {last!r}")
        time.sleep(interval)


def free_port():
    """A port that stays ours while its server is down.

    It lies below the range of outgoing connections, and its UDP twin is held to keep parallel test runs off it.
    """
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        twin = socket.socket(type=socket.SOCK_DGRAM)
        try:
            twin.bind((HOST, port))
            socket.create_server((HOST, port)).close()
        except OSError:
            twin.close()
        else:
            _reservations.append(twin)
            return port


def program(name, *folders):
    """The path of an installed program. A missing one fails the test."""
    path = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"], "/usr/sbin"]))
    assert path, f"{name} is not on PATH: tests/run installs it"
    return path


@functools.cache
def log_folder():
    """Holds the log of every server of this run."""
    return Path(tempfile.mkdtemp(prefix="checkgate-logs-"))


class Server:
    """Subclasses give `command` and `is_ready`. The port and the folder last through restarts."""

    stop_signal = signal.SIGTERM
    close_signal = signal.SIGKILL
    refuses_root = False

    def __init__(self):
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self.name = f"{type(self).__name__.lower()}-{self.port}"
        self.folder = Path(tempfile.mkdtemp(prefix=f"checkgate-{self.name}-"))
        self.log_path = log_folder() / f"{self.name}.log"
        self.environment = None
        self.process = None
        self.identity = {}
        if self.refuses_root and os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self._own(self.folder)
        atexit.register(self.close)

    def command(self):
        raise NotImplementedError

    def is_ready(self):
        raise NotImplementedError

    @property
    def logs(self):
        """Standard output and error of every run so far."""
        return self.log_path.read_text(errors="replace")

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def resident_bytes(self):
        return psutil.Process(self.process.pid).memory_info().rss

    def write_private(self, name, text):
        """Writes a file that only the server's user can read."""
        path = self.folder / name
        path.write_text(text)
        path.chmod(0o600)
        self._own(path)
        return path

    def spawn(self):
        """Starts the process without waiting for it."""
        assert not self.running, f"{self.name} is already running"
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [str(word) for word in self.command()],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self.identity,
            )

    def wait_ready(self):
        def ready():
            assert self.running, f"{self.name} exited with {self.process.returncode}:\n{self.logs[-2000:]}"
            return self.is_ready()

        wait_until(ready, f"{self.name} to be ready", timeout=60, interval=0.02)

    def start(self):
        self.spawn()
        self.wait_ready()
        return self

    def stop(self, timeout=60):
        """Shuts down in good order, and returns the exit status."""
        self.process.send_signal(self.stop_signal)
        return self.process.wait(timeout)

    def kill(self):
        """`kill -9` of the process and its children."""
        killed = self._signal_tree(signal.SIGKILL)
        self.process.wait()
        wait_until(lambda: all(map(_has_ended, killed)), f"{self.name}'s children to end")

    def freeze(self):
        self._signal_tree(signal.SIGSTOP)

    def thaw(self):
        self._signal_tree(signal.SIGCONT)

    def restart(self):
        if self.running:
            self.stop()
        return self.start()

    def close(self):
        atexit.unregister(self.close)
        if self.running:
            self.thaw()
            self.process.send_signal(self.close_signal)
            self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def _own(self, path):
        if self.identity:
            os.chown(path, self.identity["user"], self.identity["group"])

    def _signal_tree(self, number):
        if not self.running:
            return []
        parent = psutil.Process(self.process.pid)
        # A stopped parent can neither fork nor react while its children are listed and signalled.
        parent.suspend()
        tree = [*parent.children(recursive=True), parent]
        for process in tree:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return tree


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
