"""For gdb: prints the physical frames of every thread, each as its module's path and its distance from the module's
first mapping, or its address in a program that is linked for a fixed place."""
import json

import gdb

starts, mappings = {}, []
with open(f"/proc/{gdb.selected_inferior().pid}/maps") as lines:
    for words in (line.split() for line in lines):
        if len(words) == 6:
            start, end = (int(number, 16) for number in words[0].split("-"))
            mappings.append((start, end, starts.setdefault(words[5], 0 if start < 1 << 32 else start), words[5]))


def frames(thread):
    thread.switch()
    frame = gdb.newest_frame()
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            yield from ([name, frame.pc() - base] for start, end, base, name in mappings if start <= frame.pc() < end)
        frame = frame.older()


gdb.execute("set backtrace past-main on")
print("frames:", json.dumps({thread.ptid[1]: list(frames(thread)) for thread in gdb.selected_inferior().threads()}))
