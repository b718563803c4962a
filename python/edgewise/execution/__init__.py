"""Runs a plan on the real clock. The kernel's scheduler decides; this package only does as it says.

`run` sets a run up, `driver` feeds the scheduler, and `attempts` carries out one attempt: a command, a function in a
thread, or a function in a `worker` process.
"""
