"""Commands work under the observer as they do without it. What a trace holds is tested in rust/process/tests."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from edgewise import _kernel

pytestmark = pytest.mark.skipif(_kernel.observation_refusal() is not None, reason="commands can't be observed here")

# Defines `run`, in a process of its own.
HOST = """
import os, pickle, sys
from edgewise import _kernel
def run(*arguments):
    command = _kernel.Command(arguments, os.getcwd(), True, [], False, observes=True)
    return command.run(_kernel.Log("log", _kernel.Secrets([]))), command.trace()
"""
# Makes observed calls without a pause until `go` exists, and copies it. It gives up when its folder has gone.
DAEMON = "echo >started; until [ -e go ]; do [ -e started ] || exit; done; cp go part; mv part copy"


def run(script):
    command = _kernel.Command(["sh", "-ec", script], os.getcwd(), True, [], False, observes=True)
    status = command.run(_kernel.Log("log", _kernel.Secrets([])))
    assert status == 0, Path("log").read_text()
    return command.trace()


def start_host(code):
    return subprocess.Popen([sys.executable, "-c", HOST + code], stdout=subprocess.PIPE, text=True)


def mentions(trace, name):
    return f"{os.getcwd()}/{name}".encode() in pickle.dumps(trace)


def wait_for(condition):
    end = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


def keepers(word):
    """The keepers of hosts whose code has this word."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "comm").read_text() == "edgewise-keeper\n" and word in (process / "cmdline").read_text():
                found.append(process)
        except OSError:
            pass
    return found


def needs(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@pytest.fixture
def daemon(project):
    """Call it to check that the daemon's calls still work."""

    def check():
        project.write("go", "")
        wait_for(Path("copy").exists)

    project.write("daemon.sh", DAEMON)
    yield check
    (project.root / "started").unlink(missing_ok=True)


def test_a_trace_survives_pickling(project):
    trace = run("test ! -e wanted")
    assert mentions(pickle.loads(pickle.dumps(trace)), "wanted") and not mentions(trace, "unwanted")
    with pytest.raises(ValueError, match="no trace"):
        _kernel.Trace(b"\xff")


def test_a_variable_turns_observation_off(project, monkeypatch):
    monkeypatch.setenv("EDGEWISE_OBSERVE", "0")
    assert (_kernel.observation_refusal(), run("true")) == ("EDGEWISE_OBSERVE is 0", None)


def test_a_run_inside_an_observed_command_is_unobserved_and_seen_from_outside(project):
    project.write("inner.py", HOST + "print(run('touch', 'made'), _kernel.observation_refusal())")
    assert mentions(run(f"{sys.executable} inner.py"), "made")
    assert Path("log").read_text().startswith("(0, None) another program already observes")


def test_a_daemon_outlives_its_command(daemon):
    trace = run("setsid sh daemon.sh & until [ -e started ]; do sleep 0.01; done")
    daemon()
    assert not mentions(trace, "copy")


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_daemon_outlives_edgewise_and_the_keeper_ends_with_it(project, daemon, is_killed):
    script = "setsid sh daemon.sh >/dev/null 2>&1 &" + (" wait" if is_killed else "")
    code = f"""
import fcntl, mmap, threading  # {project.root}
ballast = b"x" * 100_000_000
lock = open("lock", "w+b", 0)
lock.write(b"x")
fcntl.flock(lock, fcntl.LOCK_EX)
mapped = mmap.mmap(lock.fileno(), 1)
threading.Thread(target=run, args=["sh", "-c", {script!r}]).start()
"""
    with start_host(code) as host:
        wait_for(Path("started").exists)
        if is_killed:
            host.kill()
        host.communicate(timeout=30)
    [keeper] = keepers(str(project.root))
    wait_for(lambda: int((keeper / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") < 20_000_000)
    wait_for(lambda: subprocess.run(["flock", "-n", "lock", "true"]).returncode == 0)
    assert os.readlink(keeper / "cwd") == "/"
    daemon()
    wait_for(lambda: not keepers(str(project.root)))


def test_a_killed_keeper_is_replaced(project, daemon):
    code = f"""
run("true")  # {project.root}
os.kill(os.getpid(), {signal.SIGSTOP.value})
run("sh", "-c", "setsid sh daemon.sh &")
"""
    with start_host(code) as host:
        os.waitpid(host.pid, os.WUNTRACED)
        wait_for(lambda: keepers(str(project.root)))
        [keeper] = keepers(str(project.root))
        os.kill(int(keeper.name), signal.SIGKILL)
        wait_for(lambda: not keeper.exists() or "zombie" in (keeper / "status").read_text())
        host.send_signal(signal.SIGCONT)
    daemon()


def test_ctrl_z_pauses_an_observed_command(project, daemon):
    code = """
import signal, threading
signal.signal(signal.SIGTSTP, signal.SIG_DFL)
os.setpgid(0, 0)
worker = threading.Thread(target=lambda: print(run("sh", "-c", "echo $$ >pid; . ./daemon.sh")[0]))
worker.start()
while not os.path.exists("started"):
    worker.join(0.01)
_kernel.suspend()
"""
    with start_host(code) as host:
        os.waitpid(host.pid, os.WUNTRACED)
        project.write("go", "")
        time.sleep(0.2)
        is_paused = not Path("copy").exists()
        host.send_signal(signal.SIGCONT)
        assert is_paused and host.communicate(timeout=30)[0] == "0\n"


def test_an_ordinary_user_is_observed_and_a_set_user_id_program_is_named(monkeypatch):
    code = """
if os.getuid() == 0:
    os.setuid(65534)
status, trace = run("sh", "-c", "./tool -f closed/file; ./tool -e wanted; grep NoNewPrivs /proc/self/status")
print(status, [pickle.dumps(trace).count(os.getcwdb() + name) for name in (b"/tool", b"/wanted", b"/closed")])
"""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        monkeypatch.chdir(folder)
        os.mkdir("closed", 0)
        os.chmod(shutil.copy(needs("test"), "tool"), 0o4755)
        with start_host(code) as host:
            assert host.communicate(timeout=30)[0] == "0 [2, 1, 1]\n"
        assert Path("log").read_text().split() == ["NoNewPrivs:", "1"]


@pytest.mark.parametrize(
    ("tool", "script"),
    [
        ("gdb", "cc -g main.c; gdb -nx -batch -ex 'break main' -ex run -ex continue a.out | grep 'exited normally'"),
        ("strace", "cc main.c; strace -f ./a.out 2>&1 | grep 'wanted.*ENOENT'"),
        ("cc", "cc -fsanitize=address,undefined main.c; ./a.out"),
    ],
)
def test_tools_that_watch_a_program_work(project, tool, script):
    needs(tool)
    project.write("main.c", '#include <unistd.h>\nint main(void) { return !access("wanted", F_OK); }\n')
    assert mentions(run(script), "wanted")


def test_chromium_works(project, monkeypatch):
    for bus in ("SYSTEM", "SESSION"):
        monkeypatch.setenv(f"DBUS_{bus}_BUS_ADDRESS", f"unix:path={project.root}/no-bus")
    project.write("page.html", "<body><script src='page.js'></script>")
    project.write("page.js", "document.body.append(6 * 7 + ' drawn')")
    offline = "--disable-background-networking --disable-component-update --host-resolver-rules='MAP * ~NOTFOUND'"
    options = f"--headless --no-sandbox --disable-gpu --user-data-dir=profile {offline}"
    assert mentions(run(f"{needs('chromium')} {options} --dump-dom file://$PWD/page.html | grep '42 drawn'"), "page.js")


TICKING = """
import os, signal
ticks = []
signal.signal(signal.SIGALRM, lambda *_: ticks.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
try:
    while len(ticks) < 2000:
        os.stat(".")
finally:
    signal.setitimer(signal.ITIMER_REAL, 0)
"""


@pytest.mark.parametrize("restarts", [False, True])
def test_only_a_failure_by_an_interrupted_call_names_the_cure(project, restarts):
    restarting = TICKING.replace("try:", "signal.siginterrupt(signal.SIGALRM, False)\ntry:")
    project.write("ticking.py", (restarting if restarts else TICKING) + "raise SystemExit('done')")
    project.graph({"n": {"run": [sys.executable, "ticking.py"], "inputs": "auto"}})
    said = project("run").err
    assert ("InterruptedError" in said) == ("set `observe: false`" in said) == ("done\n" not in said)
