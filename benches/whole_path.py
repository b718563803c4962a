"""The whole path on one file, in a process of its own: read, validate, order, canonical form, and every fingerprint.

python whole_path.py write FILE SHAPE COUNT
python whole_path.py edgewise|stack FILE WARM_UP_FILE
"""

import gc
import json
import resource
import sys
import time
import zlib
from pathlib import Path


def with_edgewise(path):
    import edgewise

    graph = edgewise.load(path)
    order = graph.order()
    graph.canonical()
    return order, graph.fingerprint(), sum(map(len, graph.fingerprints().values())), graph


def with_stack(path):
    from python_stack import Stack

    # Collections would only slow the stack down.
    gc.disable()
    stack = Stack(Path(path).read_bytes())
    return stack.order(), stack.fingerprint(), sum(map(len, stack.fingerprints())), stack


def main(side, path, *rest):
    if side == "write":
        import generators

        generators.write(Path(path), generators.entries(rest[0], int(rest[1])))
        return
    work = {"edgewise": with_edgewise, "stack": with_stack}[side]
    work(*rest)
    start = time.perf_counter()
    # The last is kept so that neither side is timed while it frees its graph.
    order, fingerprint, digits, _ = work(path)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    status = Path("/proc/self/status")
    if status.exists():
        # The other figure starts from the parent's peak.
        peak = int(status.read_text().partition("VmHWM:")[2].split()[0])
    answer = [zlib.crc32("\n".join(order).encode()), fingerprint, digits]
    print(json.dumps({"seconds": seconds, "peak": peak, "answer": answer}))


if __name__ == "__main__":
    main(*sys.argv[1:])
