"""Single measurements, in this process or of a whole other one."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

EDGEWISE = os.path.join(os.path.dirname(sys.executable), "edgewise")


@dataclass
class Measured:
    seconds: float
    answer: object = None
    peak: int | None = None


def timed(work):
    start = time.perf_counter()
    answer = work()
    return answer if isinstance(answer, Measured) else Measured(time.perf_counter() - start, answer)


def output_of(*command, cwd=None):
    """What a process prints, on both streams. It has to succeed."""
    done = subprocess.run(list(map(str, command)), cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def measured_process(*command, cwd=None):
    """A process's time and output, and its peak memory if GNU time is there. A child of this one starts at our peak."""
    gnu_time = shutil.which("time") if sys.platform == "linux" else None
    with tempfile.NamedTemporaryFile("r") as peak:
        launcher = [gnu_time, "--format=%M", f"--output={peak.name}"] if gnu_time else []
        measured = timed(lambda: output_of(*launcher, *command, cwd=cwd))
        measured.peak = int(peak.read()) if gnu_time else None
    return measured
