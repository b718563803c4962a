"""Runs attempts on a dask.distributed cluster. Edgewise decides what starts, and Dask places it.

Dask runs a task again when its worker or its result is lost, so no attempt is a Dask task. The tasks are slots: each
holds one thread of whichever worker Dask chooses, and carries no work. A job is sent to a slot once, by `Client.run`.

    coordinating machine                      each worker
    coordinator   the cluster's runner        worker_plugin   answers requests, and holds the slots
    connection    the client, and workers     agent           one run: its jobs and their logs
    slots         asks Dask for threads       watchdog        kills the commands of a worker that was killed
    hosts         the workers' part of keys

Both sides use `messages`, `files`, `values`, `code` and `placement`.
"""
