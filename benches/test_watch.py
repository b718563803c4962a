"""From a save to the start of the command that it concerns, under `run --watch`."""

import json
import os
import signal
import subprocess
import time

import pytest

from measuring import EDGEWISE, Measured

SAVES = 20


@pytest.mark.parametrize("members", [1, 300])
def test_a_command_starts_soon_after_a_save(benchmark, tmp_path, members):
    """The target is 50 ms. Each command prints the time at which it started."""
    nodes = {}
    for member in range(members):
        (tmp_path / f"m{member}").mkdir()
        for file in range(30):
            (tmp_path / f"m{member}" / f"{file}.txt").write_text("0")
        nodes[f"m{member}"] = {"run": ["date", "+%s%N"], "inputs": [f"m{member}"]}
    (tmp_path / "edgewise.json").write_text(json.dumps({"nodes": nodes}))
    command = [EDGEWISE, "run", "--watch"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:

        def lines_of_one_run():
            return list(
                iter(lambda: process.stderr.readline().strip() or "-", "watching for changes; Ctrl-C ends this")
            )

        def save(number):
            time.sleep(0.1)
            (tmp_path / "saved~").write_text(str(number))
            saved_at = time.time_ns()
            os.replace(tmp_path / "saved~", tmp_path / "m0" / "0.txt")
            (started_at,) = [int(line.split()[-1]) for line in lines_of_one_run() if line.startswith("m0 | ")]
            return Measured((started_at - saved_at) / 1e9)

        try:
            lines_of_one_run()
            delays = sorted(save(number).seconds for number in range(1, SAVES + 1))
        finally:
            process.send_signal(signal.SIGINT)
