"""The ctypes example, as a user runs it. LD_LIBRARY_PATH leads to the library."""

import os
import select
import signal
import subprocess
import sys
import unittest
from contextlib import suppress
from pathlib import Path

COMMAND = [sys.executable, str(Path(__file__).parent.parent / "examples/workers.py")]
# A run that takes this many seconds has hung.
HUNG = 20


class Workers(unittest.TestCase):
    def start(self) -> "subprocess.Popen[bytes]":
        """Starts it in a process group of its own, as a shell does, and waits until it works."""
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            COMMAND,
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            process_group=0,
            # A shell starts background jobs with Ctrl-C ignored, and a child inherits that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.addCleanup(self.end, child)
        assert child.stdin and child.stdout
        child.stdin.write(b"ready\n")
        self.assertEqual(child.stdout.readline(), b"READY\n")
        return child

    def end(self, child: "subprocess.Popen[bytes]") -> None:
        with child, suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)

    def assert_interrupted(self, child: "subprocess.Popen[bytes]") -> None:
        self.assertEqual(child.wait(HUNG), 128 + signal.SIGINT)
        with self.assertRaises(ProcessLookupError, msg="a worker is left"):
            os.killpg(child.pid, 0)

    def test_each_line_comes_once(self) -> None:
        lines = [f"line {number} {'x' * (number % 300)}\n".encode() for number in range(3000)]
        done = subprocess.run(COMMAND, input=b"".join(lines), capture_output=True, timeout=HUNG)
        self.assertEqual((done.returncode, done.stderr), (0, b""))
        self.assertCountEqual(done.stdout.splitlines(keepends=True), map(bytes.upper, lines))

    def test_a_line_that_is_too_long_is_named(self) -> None:
        done = subprocess.run(COMMAND, input=b"x" * 40000, capture_output=True, timeout=HUNG)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, b"40000 .* 32768")

    def test_ctrl_c_ends_it_while_the_workers_wait(self) -> None:
        child = self.start()
        os.killpg(child.pid, signal.SIGINT)
        self.assert_interrupted(child)

    def test_ctrl_c_ends_it_while_it_waits_for_room(self) -> None:
        child = self.start()
        assert child.stdin
        # Nobody reads the output, so the workers stop, the queue fills, and then the input does.
        while select.select([], [child.stdin], [], 1)[1]:
            child.stdin.write(b"x" * 999 + b"\n")
        os.killpg(child.pid, signal.SIGINT)
        self.assert_interrupted(child)


if __name__ == "__main__":
    unittest.main()
