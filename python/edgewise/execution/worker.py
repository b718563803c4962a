"""A process that calls one function. It reads its request from one file, and writes its answer to another."""

import os
import pickle
import sys
import traceback
from typing import Any

from . import functions
from .attempt import Attempt
from .functions import call, find_function, summary, without_own_frames


def _call(request: Any) -> object:
    path, main_file, name = pickle.load(request)
    sys.path[:] = path
    if main_file is not None:
        from multiprocessing.spawn import import_main_path

        functions.is_importing_main = True
        import_main_path(main_file)
        functions.is_importing_main = False
    # The arguments may hold objects of the user's classes, so they are read once those can be found.
    return call(find_function(name), pickle.load(request), Attempt(0, 0))


def _failure(error: BaseException) -> tuple[None, str, str, bytes | None]:
    text = "".join(traceback.format_exception(without_own_frames(error)))
    sys.stderr.write(text)
    try:
        return None, summary(error), text, pickle.dumps(error)
    except Exception:
        return None, summary(error), text, None


def main() -> None:
    """The answer is a value; and for a failure its reason, its traceback and, if it can travel, the exception."""
    request_path, answer_path = sys.argv[1:]
    try:
        with open(request_path, "rb") as request:
            value = _call(request)
        try:
            answer = pickle.dumps((value, None, None, None))
        except Exception as error:
            answer = pickle.dumps((None, f"its value can't leave its process: {summary(error)}", None, None))
    except BaseException as error:
        answer = pickle.dumps(_failure(error))
    with open(answer_path + ".part", "wb") as file:
        file.write(answer)
    os.replace(answer_path + ".part", answer_path)
