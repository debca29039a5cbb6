"""Drives tests/programs/holder.c, and reads it with `inquest leaks`."""
import contextlib
import os
import signal
import subprocess

from commands import as_json, command
from harness import INQUEST, TIMEOUT, build, functions


class Holder:
    def __init__(self, process):
        self.process = process
        self.pid = self.tell("nothing")[-1]

    def tell(self, order, count=0, size=0):
        """Returns the numbers of the answer, once the order is carried out."""
        print(order, count, size, file=self.process.stdin, flush=True)
        return [int(word) for word in self.process.stdout.readline().split()]

    def finish(self):
        """Returns its standard error."""
        return self.process.communicate(timeout=TIMEOUT)[1]


@contextlib.contextmanager
def holder(*options, program=None, prefix=(INQUEST, "run"), env=None, **more):
    line = [*prefix, *options, program or build("holder.c")]
    with subprocess.Popen([str(word) for word in line], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, env={**os.environ, **(env or {})}, **more) as process:
        try:
            yield Holder(process)
        finally:
            process.terminate()
            process.send_signal(signal.SIGCONT)


def leaks_command(*words, **more):
    return command("leaks", *words, **more)


def leaks(*words, **more):
    return as_json("leaks", *words, **more)


def by_command(result):
    """(bytes, blocks) for each command of the holder, in order of rank. Of several stacks, the first counts."""
    amounts = {}
    for finding in result["findings"]:
        stack = finding["stacks"]["allocated"]
        for frame, caller in zip(stack, functions(stack[1:])):
            if caller == "main" and frame.get("file", "").endswith("holder.c"):
                amounts.setdefault(frame["function"], (finding["bytes"], finding["blocks"]))
    return amounts
