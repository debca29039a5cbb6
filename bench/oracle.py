"""Checks the frames that inquest gives addresses against those of llvm-symbolizer. The tests use it too."""
import json
import random
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any


def output(command: list[str], lines: list[str]) -> str:
    return subprocess.check_output(command, input="\n".join(lines), text=True, timeout=300)


def functions(binary: Path) -> list[tuple[int, int, str]]:
    """The start, size and name of each."""
    table = output(["llvm-nm", "--print-size", "--defined-only", str(binary)], [])
    return [(int(start, 16), int(size, 16), name)
            for start, size, name in re.findall(r"(?m)^(\w+) (\w+) [tTWi] ([^@\s]+)", table) if int(size, 16)]


def sample_addresses(binary: Path, count: int) -> list[str]:
    """Spread evenly over the code, in no order, and the same each time."""
    spans = sorted({(start, size) for start, size, _ in functions(binary)})
    chance = random.Random(1)
    chosen = chance.choices(spans, [size for _, size in spans], k=count)
    return [hex(start + chance.randrange(size)) for start, size in chosen]


def llvm_frames(binary: Path, addresses: list[str], names: str) -> list[Any]:
    options = ["--output-style=JSON", "--no-demangle", f"--functions={names}"]
    text = output(["llvm-symbolizer", *options, "-e", str(binary)], addresses)
    return [json.loads(line)["Symbol"] for line in text.splitlines()]


def demangled(names: set[str]) -> dict[str, str]:
    """By the demangler that inquest uses, which spells some things differently from LLVM's."""
    bare = [re.sub(r"^(_Z[^.]*)\..*", r"\1", name.partition("@")[0]) for name in names]
    return dict(zip(names, output(["c++filt", "--no-verbose"], [*bare, ""]).splitlines()))


def same_place(ours: Any, theirs: Any) -> bool:
    """llvm-symbolizer 14 repeats a compiler's folder that is relative."""
    path = re.sub(r"^(\.[^/]*(?:/[^/]+)*)/\1/", r"\1/", theirs["FileName"]) if theirs["Line"] else ""
    return bool((Path(ours.get("file", "")), ours.get("line", 0)) == (Path(path), theirs["Line"]))


def differences(binary: Path, answers: list[Any]) -> list[str]:
    """`answers` are the addresses of `inquest symbolize --json`. Every frame must have the same file and line, and one
    of the function's names: the mangled one, that in the source, or that of a symbol with the same start."""
    addresses = [answer["address"] for answer in answers]
    linkage, short = (llvm_frames(binary, addresses, names) for names in ("linkage", "short"))
    symbols = functions(binary)
    readable = demangled({frame["FunctionName"] for frames in linkage for frame in frames} | {s[2] for s in symbols})
    starts = defaultdict(set)
    for start, _, name in symbols:
        starts[readable[name]].add(start)

    def same(ours: Any, theirs: Any, source_name: str) -> bool:
        name, their_name = ours.get("function", ""), readable[theirs["FunctionName"]]
        is_alias = not ours.get("inlined") and bool(starts[name] & starts[their_name])
        is_plain = not theirs["FunctionName"].startswith("_Z") and f"::{name}".endswith(f"::{source_name}")
        return same_place(ours, theirs) and (name == their_name or is_alias or (is_plain and bool(source_name)))

    return [f"{answer} is not {theirs}" for answer, theirs, plain in zip(answers, linkage, short, strict=True)
            if len(answer["frames"]) != len(theirs)
            or not all(map(same, answer["frames"], theirs, (frame["FunctionName"] for frame in plain)))]
