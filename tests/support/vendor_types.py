"""Strict checks against the vendors' own request types. pydantic would let unknown keys pass."""

import collections.abc
import functools
import types
from typing import Any, Literal, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict


class Mismatch(AssertionError):
    pass


def check_typed(value, kind, place="body"):
    """Check JSON data against a TypedDict of the openai or anthropic package."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in (Any, object):
        return
    if is_typeddict(kind):
        _check_record(value, kind, place)
    elif origin in (Union, types.UnionType):
        _check_union(value, arguments, place)
    elif origin is Literal:
        _require(value in arguments, f"{place} is not one of {arguments}")
    elif origin is dict:
        _require(isinstance(value, dict), f"{place} is no object")
        for key, item in value.items():
            check_typed(item, arguments[1], f"{place}.{key}")
    elif origin is not None and issubclass(origin, collections.abc.Iterable):
        _require(isinstance(value, list), f"{place} is no array")
        for index, item in enumerate(value):
            check_typed(item, arguments[0], f"{place}.{index}")
    else:
        allowed = (int, float) if kind is float else (kind,)
        _require(type(value) in allowed, f"{place} is no {kind}")


@functools.cache
def _fields(kind):
    marked = get_type_hints(kind, include_extras=True)
    required = {key for key, hint in marked.items() if get_origin(hint) is Required}
    return get_type_hints(kind), required


def _check_record(value, kind, place):
    hints, required = _fields(kind)
    _require(isinstance(value, dict), f"{place} is no object")
    _require(required <= value.keys(), f"{place} lacks {required - value.keys()}")
    _require(value.keys() <= hints.keys(), f"{place} has unknown {value.keys() - hints.keys()}")
    for key, item in value.items():
        check_typed(item, hints[key], f"{place}.{key}")


def _check_union(value, kinds, place):
    problems = []
    for kind in kinds:
        try:
            return check_typed(value, kind, place)
        except Mismatch as problem:
            problems.append(str(problem))
    raise Mismatch(max(problems, key=lambda problem: problem.split()[0].count(".")))


@functools.cache
def bedrock_operation(name):
    from botocore.session import get_session

    return get_session().get_service_model("bedrock-runtime").operation_model(name)


def check_shape(value, shape):
    """Check JSON data against a shape of botocore's service model."""
    from botocore.validate import ParamValidator

    report = ParamValidator().validate(value, shape)
    _require(not report.has_errors(), report.generate_report())
    _check_enums(value, shape)


def _check_enums(value, shape):
    """botocore leaves these to the service."""
    if shape.type_name == "structure" and not shape.is_document_type:
        for key, item in value.items():
            _check_enums(item, shape.members[key])
    elif shape.type_name == "list":
        for item in value:
            _check_enums(item, shape.member)
    elif getattr(shape, "enum", None):
        _require(value in shape.enum, f"{value!r} is not one of {shape.enum}")


def _require(condition, problem):
    if not condition:
        raise Mismatch(problem)
