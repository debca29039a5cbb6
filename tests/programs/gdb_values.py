"""For gdb: prints as JSON the leaves of the expressions in $EXPRESSIONS, and of the variables of the test's frames."""
import json
import os

import gdb


def leaves(value, bits=0):
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_REF:
        return []
    if kind.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
        return [leaf for field in kind.fields() if hasattr(field, "bitpos")
                for leaf in leaves(value[field], field.bitsize)]
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return [leaf for i in range(min(kind.range()[1] + 1, 200)) for leaf in leaves(value[i])]
    try:
        return [float(value) if kind.code == gdb.TYPE_CODE_FLT else int(value) % (1 << (bits or 8 * kind.sizeof))]
    except gdb.error:
        return [None]


def variables(frame):
    found, block = {}, frame.block()
    while True:
        for symbol in block:
            if symbol.is_variable or symbol.is_argument or symbol.is_constant:
                found.setdefault(symbol.name, leaves(symbol.value(frame)))
        if block.function:
            return found
        block = block.superblock


frames, frame = {}, gdb.newest_frame()
while frame:
    source = frame.find_sal().symtab
    if source and "variables" in source.filename:
        frame.select()
        frames[frame.name().split("(")[0]] = variables(frame)
    frame = frame.older()
values = {text: leaves(gdb.parse_and_eval(text)) for text in json.loads(os.environ["EXPRESSIONS"])}
print("\nRESULT", json.dumps({"frames": frames, "values": values}))
