"""Running model-written Python in a subprocess with limits, inside bubblewrap where that is installed."""

import math
import os
import selectors
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onceward.core.errors import InvalidInput
from onceward.core.results import Note
from onceward.core.values import check_whole
from onceward.models.caller import storable

_FILE_BYTES = 16 * 2**20
_SYSTEM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache")
# The child limits itself, because preexec_fn is not safe in a process that has threads. macOS refuses a limit
# on memory, or takes one and ignores it, so `check` finds out by trying.
_LAUNCHER = """\
import os, resource, runpy, sys
for name, limit in zip(("CPU", "AS", "FSIZE", "CORE"), map(int, sys.argv[1:])):
    kind = getattr(resource, "RLIMIT_" + name)
    hard = resource.getrlimit(kind)[1]
    try:
        resource.setrlimit(kind, (limit if hard < 0 else min(limit, hard),) * 2)
    except (ValueError, OSError):
        if name != "AS":
            raise
os.environ.clear()
sys.argv = ["main.py"]
runpy.run_path("main.py", run_name="__main__")
"""
# Prints 1 if the memory limit does not hold. The pages are never touched, so they take up nothing.
_MAP_TOO_MUCH = """\
import mmap
try:
    mmap.mmap(-1, {bytes})
    print(1, end="")
except (OSError, OverflowError):
    pass
"""


@dataclass(frozen=True, slots=True)
class Execution:
    """What the code printed. `cause` is None, `code-failed`, `code-timeout` or `code-output-limit`."""

    output: str
    cause: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Sandbox:
    """Runs model-written Python in a subprocess with limits. It filters no system calls.

    Args:
        seconds: The time that it may take.
        memory_mb: The memory of each process.
        output_bytes: How much of its output is kept.
        bubblewrap: Use bubblewrap where it is installed. Without it, the code can reach your files and the
            network.

    Examples:
        >>> Sandbox(bubblewrap=False).run("print(6 * 7)").output.strip()
        '42'
    """

    seconds: float = 10.0
    memory_mb: int = 1024
    output_bytes: int = 4000
    bubblewrap: bool = True

    def __post_init__(self) -> None:
        check_whole(self.memory_mb, "memory_mb", 1)
        check_whole(self.output_bytes, "output_bytes", 1)
        if not 0 < self.seconds <= 86_400:
            raise InvalidInput(f"the code's time limit must be from 0 to 86,400 seconds, not {self.seconds}")

    def check(self) -> tuple[Note, ...]:
        """Tries the sandbox out, and returns notes on what it lacks.

        A broken one raises an `Error`, so that it is never taken for broken code.
        """
        if os.name != "posix":
            raise InvalidInput("running model-written code needs POSIX resource limits, as on Linux or macOS")
        if (trial := self.run(_MAP_TOO_MUCH.format(bytes=self.memory_mb * 2**20))).cause:
            way_out = "; --no-bubblewrap runs code uncontained" if self._bwrap() else ""
            raise InvalidInput(
                f"the sandbox does not work here: {trial.output.strip() or trial.cause}{way_out}"
            )
        notes = []
        if not self._bwrap():
            notes.append(
                Note("not-contained", "without bubblewrap, the code can reach your files and the network")
            )
        if trial.output == "1":
            notes.append(Note("no-memory-limit", "this system sets no limit on the code's memory"))
        return tuple(notes)

    def run(self, code: str) -> Execution:
        """Runs `code`, and returns what it printed."""
        with tempfile.TemporaryDirectory(prefix="onceward-code-", ignore_cleanup_errors=True) as scratch:
            Path(scratch, "main.py").write_text(code, encoding="utf-8")
            with subprocess.Popen(
                self._command(scratch),
                cwd=scratch,
                env={},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            ) as process:
                try:
                    output, cause = self._watch(process)
                finally:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)
        return Execution(storable(output[: self.output_bytes].decode(errors="replace")), cause)

    def _watch(self, process: "subprocess.Popen[bytes]") -> tuple[bytes, str | None]:
        assert process.stdout
        deadline, output = time.monotonic() + self.seconds, b""
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while selector.select(deadline - time.monotonic()):
                if not (chunk := os.read(process.stdout.fileno(), 65_536)):
                    break
                output += chunk
                if len(output) > self.output_bytes:
                    return output, "code-output-limit"
        try:
            return output, "code-failed" if process.wait(max(deadline - time.monotonic(), 0)) else None
        except subprocess.TimeoutExpired:
            return output, "code-timeout"

    def _bwrap(self) -> str | None:
        return shutil.which("bwrap") if self.bubblewrap else None

    def _command(self, scratch: str) -> list[str]:
        limits = (math.ceil(self.seconds) + 1, self.memory_mb * 2**20, _FILE_BYTES, 0)
        python = [sys.executable, "-I", "-B", "-u", "-X", "utf8", "-c", _LAUNCHER, *map(str, limits)]
        if not (bwrap := self._bwrap()):
            return python
        command = [bwrap, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        command += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
        for folder in dict.fromkeys((*_SYSTEM_FOLDERS, sys.base_prefix, sys.prefix)):
            command += ["--ro-bind-try", folder, folder]
        return [*command, "--bind", scratch, "/scratch", "--chdir", "/scratch", "--remount-ro", "/", *python]
