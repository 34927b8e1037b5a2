"""What a function does, read from its bytecode, since a notebook's cell leaves no source file."""

import dis
import inspect
from bisect import bisect_left
from collections.abc import Iterator
from types import CodeType

from cabinbench.digests import digest

LAYOUT = ("NOP", "EXTENDED_ARG")  # these come and go with line breaks and docstrings
DESCRIPTIVE = ("__doc__", "__firstlineno__")


def code_digest(code: CodeType) -> str:
    """A digest that comments, docstrings, layout and the cell's number do not change."""
    listing = dis.Bytecode(code)
    kept: list[dis.Instruction] = []
    for each in listing:
        if each.opname == "STORE_NAME" and each.argval in DESCRIPTIVE:
            kept.pop()
        elif each.opname not in LAYOUT:
            kept.append(each)
    offsets = [each.offset for each in kept]

    def argument(each: dis.Instruction) -> object:
        if each.opcode in dis.hasconst:
            return _constant(code.co_consts[each.arg or 0])
        if each.opcode in dis.hasjump:
            return bisect_left(offsets, each.argval)
        return each.argrepr or each.arg

    handlers = [
        [bisect_left(offsets, at) for at in (entry.start, entry.end, entry.target)]
        for entry in listing.exception_entries  # type: ignore[attr-defined]
    ]
    signature = inspect.getargs(code), code.co_argcount, code.co_posonlyargcount
    return digest(signature, handlers, [(each.opname, argument(each)) for each in kept])


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return code_digest(value)
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)


def global_names(code: CodeType) -> list[str]:
    """The globals and builtins that the code reads."""
    reads = (each for each in _instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    return sorted({each.argval for each in reads})


def imports(code: CodeType) -> Iterator[str]:
    """Every module that the code may import when it runs."""
    module = ""
    for each in _instructions(code):
        if each.opname == "IMPORT_NAME":
            yield (module := each.argval)
        elif each.opname == "IMPORT_FROM":
            yield f"{module}.{each.argval}"


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
