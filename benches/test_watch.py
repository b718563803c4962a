"""From a save to the start of the command that it concerns, under `run --watch`."""

import json
import os
import signal
import subprocess
import time
from itertools import takewhile

import pytest

from measuring import EDGEWISE, Measured

SAVES = 20


@pytest.mark.parametrize("members", [1, 300])
def test_a_command_starts_soon_after_a_save(alone, tmp_path, members):
    """Each command prints the time at which it started."""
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
            return list(takewhile(lambda line: not line.startswith("watching for changes"), process.stderr))

        def save():
            time.sleep(0.1)
            (tmp_path / "saved~").write_text(str(time.time_ns()))
            saved_at = time.time_ns()
            os.replace(tmp_path / "saved~", tmp_path / "m0" / "0.txt")
            (started_at,) = [int(line.split()[-1]) for line in lines_of_one_run() if line.startswith("m0 | ")]
            return Measured((started_at - saved_at) / 1e9)

        try:
            lines_of_one_run()
            alone(f"a save to its command's start, {members} members", save, target="50 ms", rounds=SAVES)
        finally:
            process.send_signal(signal.SIGINT)
