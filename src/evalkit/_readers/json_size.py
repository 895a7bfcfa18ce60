"""Counting the rows of a JSON file without building them, which takes many times the file's size."""

from evalkit._readers import limits
from evalkit._readers.files import decode

_BLOCK = limits.MIB
_NOT_MARKS = bytes(set(range(256)) - set(b'",[]{}'))


def rows_at_least(data: bytes, name: str) -> int:
    """The objects in a file or, if it is one value, its longest list. Zero if it is too short to matter."""
    if data.count(b"{") < limits.ROWS and data.count(b",") < limits.ROWS:
        return 0
    import numpy as np

    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        data = decode(data, name).encode()
    steps = np.zeros(256, np.int8)
    steps[[*b"[{"]], steps[[*b"]}"]] = 1, -1
    # Rows stand in the outer array, or one level down in an object: under a key, or by column.
    level = 1 if data[:_BLOCK].translate(None, _NOT_MARKS).startswith(b"[") else 2
    values = longest = run = depth = 0
    quoted, escape = False, b""
    for start in range(0, len(data), _BLOCK):
        block = escape + data[start : start + _BLOCK]
        if b"\\" in block:
            block = block.replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" * block.endswith(b"\\")
        # A space ends each block, so that no array is empty.
        marks = np.frombuffer(block.translate(None, _NOT_MARKS).replace(b'""', b"") + b" ", np.uint8)
        inside = np.logical_xor.accumulate(marks == ord('"')) ^ quoted
        marks, quoted = np.append(marks[~inside], np.uint8(0)), bool(inside[-1])
        depths = depth + steps[marks].cumsum(dtype=np.int32)
        commas = run + ((marks == ord(",")) & (depths == level)).cumsum(dtype=np.int32)
        runs = commas - np.maximum.accumulate(commas * (depths < level))
        values += int(((marks == ord("}")) & (depths == 0)).sum())
        longest, run, depth = max(longest, int(runs.max())), int(runs[-1]), int(depths[-1])
        if values > limits.ROWS or (level == 1 and longest >= limits.ROWS):
            break
    return values if values > 1 else longest + 1
