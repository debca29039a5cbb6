"""inquest's commands for gdb. Load them with: gdb -x "$(inquest gdb-script)"

Each runs inquest on the process or core that gdb has open, and hands it what only gdb can read.
"""
import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from signal import SIGINT, SIGSTOP, SIGTRAP
from typing import Any, Callable, Dict, Iterator, List, Optional, Set

import gdb

HERE = Path(__file__).resolve().parent
WORD_MASK = (1 << 64) - 1
REGISTERS = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip".split()  # by their DWARF numbers
VECTOR_REGISTERS = [(f"{name}{number}", field, count) for name, field, count in
                    [("xmm", "v2_int64", 2), ("ymm", "v4_int64", 4), ("zmm", "v8_int64", 8)] for number in range(32)]
RESUMING_COMMANDS = "continue next step nexti stepi finish until advance jump signal".split()

parked_processes: Set[int] = set()
trapped: Set[int] = set()  # the thread that is at a breakpoint of the program's own


def find_inquest() -> str:
    """The one that this file was built or installed with, as the agent's tables differ between versions."""
    places = [HERE / "inquest", *(folder / "bin" / "inquest" for folder in list(HERE.parents)[1:3]),
              HERE.parent / "build" / "inquest"]
    found = next((str(place) for place in places if place.is_file()), None) or shutil.which("inquest")
    if not found:
        raise gdb.GdbError(f"cannot find inquest near {HERE} or on PATH")
    return found


def core_path() -> Optional[str]:
    found = re.search(r"^Local core dump file:\n\t`(.*?)',\s+file type", gdb.execute("info target", to_string=True),
                      re.M | re.S)
    return os.path.abspath(found[1]) if found else None


def target() -> str:
    core, inferior = core_path(), gdb.selected_inferior()
    if not core and not inferior.pid:
        raise gdb.GdbError("there is no process or core; run the program, attach to it, or open a core")
    if not core and inferior.connection.type != "native":
        raise gdb.GdbError("inquest reads only a process of this machine, or a core")
    return core or str(inferior.pid)


def symbol_options() -> List[str]:
    """The program that gdb was given may have moved since its core was written."""
    program = gdb.current_progspace().filename
    return ["--symbols", program] if program and core_path() and os.path.isfile(program) else []


def inquest(command: str, *words: str) -> "subprocess.CompletedProcess[str]":
    done = subprocess.run([find_inquest(), command, *symbol_options(), *words, target()], check=False,
                          stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode != 0:
        raise gdb.GdbError(done.stderr.strip() or f"inquest ended with status {done.returncode}")
    return done


def show(command: str, *words: str) -> None:
    done = inquest(command, *words)
    gdb.write((done.stdout + done.stderr).encode(gdb.host_charset(), "replace").decode(gdb.host_charset()))


def address_of(expression: str) -> int:
    """An array or function stands for its address, and so does a struct."""
    if not expression.strip():
        raise gdb.GdbError("give an address, or any expression that has one as its value")
    value = gdb.parse_and_eval(expression)
    if value.type.strip_typedefs().code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
        value = value.referenced_value()
    whole = (gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_FUNC, gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
    if value.type.strip_typedefs().code in whole and value.address is not None:
        value = value.address
    return int(value) & WORD_MASK


def vector_words(frame: gdb.Frame) -> Iterator[int]:
    for name, field, count in VECTOR_REGISTERS:
        with contextlib.suppress(ValueError, gdb.error):  # this processor does not have it
            words = frame.read_register(name)[field]
            yield from (int(words[index]) for index in range(count))


def line_of(keyword: str, numbers: List[int]) -> str:
    return " ".join([keyword, *(f"{number & WORD_MASK:x}" for number in numbers)]) + "\n"


def thread_line(thread: gdb.InferiorThread) -> str:
    thread.switch()
    frame = gdb.newest_frame()
    general = [int(frame.read_register(name)) for name in ["fs_base", *REGISTERS]]
    return line_of("thread", [thread.ptid[1], *general, *set(vector_words(frame))])


def signal_line(thread: gdb.InferiorThread) -> str:
    """The address shares its place with a sender's ID, and a child's status with a forbidden system call."""
    thread.switch()
    try:
        signal = gdb.parse_and_eval("$_siginfo")
        fields = signal["_sifields"]
        values = [signal["si_signo"], signal["si_code"], fields["_sigfault"]["si_addr"],
                  fields["_sigchld"]["si_status"]]
        numbers = [int(value) for value in values]
    except gdb.error:
        return ""
    is_gdbs_own = numbers[0] in (SIGSTOP, SIGINT) or (numbers[0] == SIGTRAP and thread.ptid[1] not in trapped)
    return "" if is_gdbs_own else line_of("signal", [thread.ptid[1], *numbers])


@contextlib.contextmanager
def handover() -> Iterator[List[str]]:
    """The options that give inquest the registers of a process, and the signal that it has stopped at."""
    if target() == core_path():
        yield []
        return
    current, threads = gdb.selected_thread(), gdb.selected_inferior().threads()
    if any(thread.is_running() for thread in threads):
        raise gdb.GdbError("some thread is running; stop them all with 'interrupt -a'")
    frame = gdb.selected_frame()
    try:
        signals = (signal_line(thread) for thread in [current, *threads])
        lines = [next(filter(None, signals), ""), *map(thread_line, threads)]
    finally:
        current.switch()
        frame.select()
    with tempfile.NamedTemporaryFile("w", prefix="inquest-registers-") as file:
        file.writelines(lines)
        file.flush()
        yield ["--registers", file.name]


def ask_about(address: int) -> Dict[str, Any]:
    """What the guarded heap knows of an address."""
    done = inquest("inspect", "-c", "eeheap", "-c", f"whatis {address:#x}", "--json", "-")
    answers: List[Dict[str, Any]] = json.loads(done.stdout)["commands"]
    if "guarded" not in answers[0]["allocator"]:
        raise gdb.GdbError(f"its heap is {answers[0]['allocator']}, not the guarded one; try inquest-why ADDRESS")
    return answers[1]


def block(argument: str) -> None:
    """Explain an address: its block, whether that is in use, and where it was allocated and freed.
Usage: {name} ADDRESS
ADDRESS is any expression. It may point into a block, its canary or its guard page, or be poison."""
    show("inspect", "-c", f"whatis {address_of(argument):#x}")


def why(argument: str) -> None:
    """Explain the current fault or heap error, or what an access to an address would be.
Usage: {name} [ADDRESS]"""
    address = [f"{address_of(argument):#x}"] if argument.strip() else []
    with handover() as options:
        show("inspect", "-c", shlex.join(["why", *options, *address]))


def leaks(argument: str) -> None:
    """List the blocks that nothing points to, by the stack that allocated them.
Usage: {name} [OPTION]...
The options are those of 'inquest leaks', such as --top 0."""
    with handover() as options:
        show("leaks", "--lost", *options, *gdb.string_to_argv(argument))


def find_in_quarantine(argument: str) -> None:
    """Tell whether an address is in the quarantine of freed blocks.
Usage: {name} ADDRESS"""
    address = address_of(argument)
    answer = ask_about(address)
    found = answer.get("block", {})
    is_inside = 0 <= found.get("offset", -1) < max(found.get("size", 0), 1)
    is_quarantined = is_inside and "in the quarantine" in answer.get("remark", "")
    gdb.write(f"{address:#x} is {'' if is_quarantined else 'not '}in the quarantine of freed blocks\n")
    block(hex(address))


def find_guard(argument: str) -> None:
    """Tell whether an address is in a guard page.
Usage: {name} ADDRESS"""
    address = address_of(argument)
    gdb.write(f"{address:#x} is {'' if ask_about(address).get('guard') else 'not '}in a guard page\n")
    block(hex(address))


def dump_blocks(argument: str) -> None:
    """Write the blocks in use to a file, which 'inquest leaks FILE' reads.
Usage: {name} FILE"""
    words = gdb.string_to_argv(argument)
    if len(words) != 1:
        raise gdb.GdbError("give one file to write")
    path = os.path.abspath(os.path.expanduser(words[0]))
    inquest("leaks", "--top", "1", "-o", path)
    gdb.write(f"wrote the blocks in use; read them with: inquest leaks {shlex.quote(path)}\n")


def frame_at(address: int) -> Optional[gdb.Frame]:
    frame: Optional[gdb.Frame] = gdb.newest_frame()
    with contextlib.suppress(gdb.error):
        while frame and frame.pc() != address:
            frame = frame.older()
        return frame
    return None


def parked(argument: str) -> None:
    """Select the frame of an error that 'inquest run --gdb' has stopped at. It runs this itself.
Usage: {name} THREAD-ID ADDRESS"""
    if not argument:
        if gdb.selected_inferior().pid in parked_processes:
            raise gdb.GdbError("the thread waits in inquest's agent until gdb quits; use 'quit' to let the run go on")
        return
    tid, address = (int(word, 0) for word in argument.split())
    threads = [thread for thread in gdb.selected_inferior().threads() if thread.ptid[1] == tid]
    if not threads:
        raise gdb.GdbError("gdb could not attach to the thread; use 'quit' to let the run go on")
    parked_processes.add(gdb.selected_inferior().pid)
    for name in RESUMING_COMMANDS:
        gdb.execute(f"define hook-{name}\ninquest-parked\nend")
    gdb.execute("define hook-quit\nset confirm off\nend")
    threads[0].switch()
    frame = frame_at(address)
    if frame:
        frame.select()
    gdb.execute("frame")
    gdb.write("inquest: stopped at the error; try inquest-why, inquest-block ADDRESS and inquest-leaks; "
              "'quit' lets the run go on\n")


def note_stop(event: object) -> None:
    """A breakpoint of gdb's looks just like one of the program's, except to gdb."""
    trapped.clear()
    if getattr(event, "stop_signal", "") == "SIGTRAP":
        trapped.add(gdb.selected_thread().ptid[1])


class Command(gdb.Command):
    def __init__(self, name: str, run: Callable[[str], None], completer: int) -> None:
        self.__doc__ = (run.__doc__ or "").format(name=name)
        self.run = run
        super().__init__(name, gdb.COMMAND_DATA, completer)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            self.run(argument)
        except (gdb.error, OSError, ValueError) as error:
            raise gdb.GdbError(str(error)) from None


COMMANDS = [
    ("inquest-block gr-find-header gr-print-addr-info", block, gdb.COMPLETE_EXPRESSION),
    ("inquest-why gr-print-segv", why, gdb.COMPLETE_EXPRESSION),
    ("inquest-leaks", leaks, gdb.COMPLETE_NONE),
    ("inquest-parked", parked, gdb.COMPLETE_NONE),
    ("gr-find-delay-list", find_in_quarantine, gdb.COMPLETE_EXPRESSION),
    ("gr-heap-meta-corruption", find_guard, gdb.COMPLETE_EXPRESSION),
    ("gr-dump-in-flight", dump_blocks, gdb.COMPLETE_FILENAME),
]

for names, function, completion in COMMANDS:
    for command_name in names.split():
        Command(command_name, function, completion)
gdb.events.stop.connect(note_stop)
