"""The component syntax of flags and files: `name[key=value,...]`, with `+` and `&` between."""

import datetime
import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from cabinbench.errors import InputError

MAX_NESTING = 16
NAME = re.compile(r"[\w][\w.:-]*")
WORD = re.compile(r"[\w./*~][\w./*~:-]*")
REFERENCE = re.compile(r"<(\w+ [\w-]+)>")
# In double quotes: a drive, a share or a dot before a backslash, or a file's name after one.
WINDOWS_PATH = re.compile(r'"((?:[A-Za-z]:|\.\.?|~|\\)\\[^"]*|[^"]*\w\\[^"]+\.[A-Za-z]\w{0,7})"')
ESCAPE = re.compile(r"\\\\|\\u[0-9a-fA-F]{4}")
CONTROL = re.compile(r"[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class Reference:
    """A parameter's value that exists only in Python, by the name that it was given."""

    name: str

    def __str__(self) -> str:
        return f"<{self.name}>"


@dataclass(frozen=True)
class Spec:
    """A component as the user wrote it. Only `choose` has `options`, each still as text."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    options: tuple[str, ...] = ()

    def __str__(self) -> str:
        params = (f"{_word(key)}={show(value)}" for key, value in sorted(self.params.items()))
        inside = ",".join([*self.options, *params])
        return f"{self.name}[{inside}]" if inside else self.name


def split(text: str, separator: str) -> list[str]:
    """Cut `text` at each separator outside brackets and quotes."""
    parts, closers, quote, begin, escaped = [], [], "", 0, False
    for at, char in enumerate(text):
        if quote:
            quote = "" if char == quote and not escaped else quote
            escaped = quote == '"' and char == "\\" and not escaped
        elif char in "'\"" and not text[at - 1 : at].isalnum():
            quote = char
        elif char in "[{":
            closers.append("]" if char == "[" else "}")
            if len(closers) > MAX_NESTING:
                raise InputError(f"'{text[:40]}...' nests more than {MAX_NESTING} levels deep")
        elif char in "]}":
            if not closers or closers.pop() != char:
                raise InputError(f"in '{text}', the {char} at place {at + 1} closes nothing")
        elif char == separator and not closers:
            parts.append(text[begin:at].strip())
            begin = at + 1
    if quote or closers:
        raise InputError(f"'{text}' lacks a closing {quote or closers[-1]}")
    return [*parts, text[begin:].strip()]


def parse(text: str) -> Spec:
    name, bracket, rest = (part.strip() for part in text.partition("["))
    split(text, ",")
    if not NAME.fullmatch(name) or (bracket and not rest.endswith("]")):
        hint = "; for several values, repeat the flag or write a list" if "," in name else ""
        raise InputError(f"'{text}' is not of the form name or name[key=value,...]{hint}")
    if name != "choose":
        return Spec(name, _pairs(rest[:-1], text))
    if not (options := _items(rest[:-1])):
        raise InputError("choose needs options, as in choose[svm,logistic]")
    return Spec(name, options=tuple(options))


def canonical(text: str) -> str:
    """A value of an axis in one spelling, whatever its spaces and the order of its parameters."""
    if not isinstance(number := _literal(text.strip()), str):
        return show(number)
    for separator in ",=&+":
        if len(parts := split(text, separator)) > 1:
            return separator.join(map(canonical, parts))
    if not parts[0].endswith("]"):
        return parts[0]
    spec = parse(parts[0])
    return str(replace(spec, options=tuple(map(canonical, spec.options))))


def parse_value(text: str) -> Any:
    """A TOML literal, a bare word or a component; lists and tables may hold any of these."""
    if text.startswith("[") and text.endswith("]"):
        return [parse_value(item) for item in _items(text[1:-1])]
    if text.startswith("{") and text.endswith("}"):
        return _pairs(text[1:-1], text)
    if text.endswith("]"):
        return parse(text)
    if found := REFERENCE.fullmatch(text):
        return Reference(found[1])
    return _literal(text)


def _literal(text: str) -> Any:
    if (path := WINDOWS_PATH.fullmatch(text)) and "\\" in ESCAPE.sub("", text):
        return path[1]  # its backslashes were not doubled, so none of them is an escape
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        if text.startswith(("'", '"')):
            raise InputError(f"{text} is no valid string; single quotes keep a \\ as is") from None
        return text
    return value if isinstance(value, str | int | float) else text


def _items(text: str) -> list[str]:
    return [item for item in split(text, ",") if item]


def _pairs(text: str, whole: str) -> dict[str, Any]:
    pairs: dict[str, Any] = {}
    for item in _items(text):
        key, *value = split(item, "=")
        if len(value) != 1 or not key or not value[0]:
            raise InputError(f"in '{whole}', '{item}' is not of the form key=value")
        if key.startswith(("'", '"')):
            key = parse_value(key)
        if key in pairs:
            raise InputError(f"in '{whole}', '{key}' is set twice")
        pairs[key] = parse_value(value[0])
    return pairs


def show(value: Any, depth: int = 0) -> str:
    """The text that `parse_value` reads as this value or inline table."""
    if depth > MAX_NESTING:
        raise InputError(f"a value nests more than {MAX_NESTING} levels deep")
    if isinstance(value, Mapping):
        pairs = (f"{_word(str(k))}={show(v, depth + 1)}" for k, v in value.items() if k != "use")
        inside = ",".join(pairs)
        return f"{value['use']}[{inside}]" if "use" in value else f"{{{inside}}}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(show(item, depth + 1) for item in value) + "]"
    if isinstance(value, str | os.PathLike):
        return _word(os.fspath(value))
    if isinstance(value, Spec) and str(value) == value.name:
        return f"{value.name}[]"
    if isinstance(value, Spec | Reference | Real | datetime.date) or value is None:
        return str(value).lower() if value is None or isinstance(value, bool) else str(value)
    raise InputError(f"a {type(value).__name__} cannot be a parameter; write a plugin that sets it")


def _word(text: str) -> str:
    plain = WORD.fullmatch(text) and parse_value(text) == text
    if plain:
        return text
    quoted = json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
    if _literal(quoted) == text:
        return quoted
    # Its `\t` or `\n` would be read as part of a Windows path.
    return '"' + CONTROL.sub(lambda c: f"\\u{ord(c[0]):04x}", text.replace("\\", "\\\\")) + '"'
