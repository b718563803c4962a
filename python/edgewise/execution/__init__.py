"""Runs a plan on the real clock. The kernel's scheduler decides; this package only does as it says.

`run` sets a run up, and `driver` feeds the scheduler. `lifecycle` takes each attempt from its description to its
commit, and hands the work itself to a `runner`: the `local` one, the `staged` one, or a cluster's.
"""
