"""Starting flowkin and Ray as processes of their own, confined to loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NO_SUCH_GPUS = {"CUDA_VISIBLE_DEVICES": "98,99"}  # Ray may hand these out, and torch finds no card behind them
NOT_NICE = {"RAY_worker_niceness": "0"}  # at Ray's own priority, its workers starve on a busy machine
PATIENCE = 300  # seconds; only a failing test waits this long


def environment(home, **more):
    """With no cluster, credentials or proxy of the machine's own."""
    foreign = ("RAY_", "AWS_", "FLOWKIN_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    own = {name: value for name, value in os.environ.items() if not name.upper().startswith(foreign)}
    path = os.pathsep.join([str(Path(sys.executable).parent), own.get("PATH", "")])
    own |= {"HOME": str(home), "PATH": path, "CUDA_VISIBLE_DEVICES": "", "FLOWKIN_RATES": str(home / "rates")}
    return own | NOT_NICE | more


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, process=None):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert process is None or process.popen.poll() is None or condition(), process.output
        assert time.monotonic() < deadline, process and process.output
        time.sleep(0.05)
    return found


class Process:
    def __init__(self, popen, log):
        self.popen, self._log = popen, log

    @property
    def output(self):
        return self._log.read_text()

    def wait(self):
        return self.popen.wait(PATIENCE)


@contextmanager
def started(command, folder, env, cwd=None):
    log = folder / f"{time.monotonic_ns()}.log"
    with log.open("w") as file:
        popen = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.PIPE, stdout=file, stderr=file, env=env, cwd=cwd or folder
        )
    with popen:
        try:
            yield Process(popen, log)
        finally:
            popen.terminate()
            try:
                popen.wait(30)
            finally:
                popen.kill()


def flowkin_run(study, store, out, *more):
    return ["python", "-m", "flowkin", "run", study, "--store", store, "--out", out, *more]
