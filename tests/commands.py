"""Runs inquest's commands, built with the sanitizers, and reads their JSON."""
import contextlib
import json
import subprocess

from harness import SANITIZED, execute


def command(*words, prefix=(), inquest=SANITIZED, **options):
    return execute([*prefix, inquest, *words], **options)


@contextlib.contextmanager
def command_in_background(*words, inquest=SANITIZED):
    """From when it says that it has begun on its process."""
    with subprocess.Popen([str(word) for word in [inquest, *words]], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as process:
        try:
            assert " process " in process.stderr.readline()
            yield process
        finally:
            process.kill()


def as_json(verb, *words, **options):
    done = command(verb, "--json", "-", *words, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def stacks(*words):
    return as_json("stacks", *words)


def answers(target, *lines, options=()):
    """Of the shell. Every line must succeed."""
    return as_json("inspect", target, *options, input="\n".join(lines))["commands"]


def replies(target, *lines, options=(), **more):
    """The same, where a line may fail."""
    done = command("inspect", target, *options, "--json", "-", input="\n".join(lines), **more)
    return json.loads(done.stdout)["commands"]


def dump(pid, path, *options):
    done = command("dump", pid, "-o", path, *options)
    assert done.returncode == 0, done.stderr
    return path
