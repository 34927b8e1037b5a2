"""Parameters as annotated attributes, and the one place where their limits are checked.

A limit is a pydantic constraint or a `Literal` in the annotation:

    k: PositiveInt = 20
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3

pydantic is imported only when a parameter with limits is given a value other than its default.
"""

import inspect
import json
import re
from annotationlib import Format
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, wraps
from typing import (
    Annotated,
    Any,
    Literal,
    TypeAliasType,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from cabinbench.errors import InputError, unknown


@dataclass_transform(kw_only_default=True, eq_default=False)
class Parameters:
    """Makes annotated attributes the keyword parameters of a class that has no `__init__`.

    The direct subclasses are the harness's base classes, whose attributes are not parameters.
    As in scikit-learn, the constructor and `set_params` take anything: limits are checked when
    the work starts, in `fit`, in `load`, or in the `transform` of a class that has no `fit`.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Parameters not in cls.__bases__ and "__init__" not in vars(cls):
            dataclass(cls, eq=False, repr=False, kw_only=True)
        for name in ("fit", "fit_transform") if hasattr(cls, "fit") else ("transform", "load"):
            if inspect.isfunction(method := vars(cls).get(name)):
                setattr(cls, name, _checking_first(method))


def checked[Params: Mapping[str, Any]](owner: Callable[..., Any], params: Params) -> Params:
    """Return `params` unchanged if each is within the limits that a class or function declares.

    Otherwise raise an `InputError` that names the owner, the parameter and the limit.
    """
    for name, default in _limited(owner).items():
        value = params.get(name, default)
        is_default = value is default or (type(value) is type(default) and value == default)
        if not is_default and (adapter := _adapter(owner, name)):
            _check(adapter, value, f"'{name}' of {owner.__name__}")
    return params


def limits_of(hint: Any) -> str:
    """Return an annotation's limits as text for `check_limits`, or "" if it has none.

    The text can be cached, and used without importing the component. Limits that need the
    component's own code, such as a validator function, are left for `checked`.
    """
    if _has_limits(hint):
        from pydantic import PydanticSchemaGenerationError, TypeAdapter

        with suppress(TypeError, PydanticSchemaGenerationError):
            return json.dumps(TypeAdapter(hint).core_schema)
    return ""


def check_limits(limits: str, value: Any, where: str) -> None:
    """Raise an `InputError` that begins with `where` if the value is outside these limits."""
    if limits:
        from pydantic_core import SchemaValidator

        _check(SchemaValidator(json.loads(limits)), value, where)


def declared_by(owner: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return a class's or function's parameters, also if only a type checker knows their types."""
    return inspect.signature(owner, annotation_format=Format.FORWARDREF).parameters


def annotations(owner: Any) -> dict[str, Any]:
    """Return the annotations of a function, or of a class and its constructor, with limits."""
    hints: dict[str, Any] = {}
    constructor = owner.__init__
    for annotated in (owner, constructor) if isinstance(owner, type) else (owner,):
        with suppress(NameError, TypeError):  # names that only a type checker sees
            hints |= get_type_hints(annotated, include_extras=True, format=Format.FORWARDREF)
    return {name: unaliased(hint) for name, hint in hints.items()}


def unaliased(hint: Any) -> Any:
    """Return the type that a `type` statement names, or any other as it is."""
    return unaliased(hint.__value__) if isinstance(hint, TypeAliasType) else hint


def _checking_first(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def checking(self: object, *args: Any, **kwargs: Any) -> Any:
        checked(type(self), vars(self))
        return method(self, *args, **kwargs)

    return checking


@cache
def _limited(owner: Callable[..., Any]) -> dict[str, Any]:
    """Return the default of each parameter that has limits."""
    hints, declared = annotations(owner), declared_by(owner)
    return {
        name: parameter.default
        for name, parameter in declared.items()
        if _has_limits(hints.get(name))
    }


def _has_limits(hint: Any) -> bool:
    return get_origin(hint) in (Annotated, Literal) or any(map(_has_limits, get_args(hint)))


@cache
def _adapter(owner: Callable[..., Any], name: str) -> Any:
    from pydantic import PydanticSchemaGenerationError, TypeAdapter

    with suppress(PydanticSchemaGenerationError):  # a class that pydantic does not know
        return TypeAdapter(annotations(owner)[name])
    return None


def _check(validator: Any, value: Any, where: str) -> None:
    from pydantic_core import ValidationError

    try:
        # As JSON, a list passes for a tuple and NumPy's numbers for Python's, but "3" not for 3.
        written = json.dumps(value, default=lambda array: array.tolist())
    except AttributeError, TypeError:
        return  # it holds an object, such as a function or a `choose[...]` that is not yet decided
    try:
        validator.validate_json(written, strict=True)
    except ValidationError as error:
        raise InputError(_complaint(error.errors(), where)) from None


def _complaint(errors: list[Any], where: str) -> str:
    """Put pydantic's errors, of which a union gives one for each member, into a sentence."""
    given = errors[0]["input"]
    errors = [error for error in errors if error["input"] == given] or errors[:1]
    words = [error["ctx"]["expected"] for error in errors if error["type"] == "literal_error"]
    if words and isinstance(given, str):
        return unknown(f"value for {where}:", given, re.findall("'(.*?)'", " ".join(words)))
    if errors[0]["type"] == "too_short":
        return f"{where} needs {errors[0]['ctx']['min_length']} or more items, not {len(given)}"
    broken = [error for error in errors if not error["type"].endswith("_type")] or errors
    wanted = dict.fromkeys(re.sub("^.*?(should|must) be ", "", error["msg"]) for error in broken)
    return f"{where} must be {' or '.join(wanted)}, not {given!r}"
