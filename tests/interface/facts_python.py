"""The Python interface: names, parameters with their places and defaults, fields and members."""

import dataclasses
import importlib
import inspect
import pkgutil

import headrace as hr

NOT_MADE_BY_USERS = {"DeviceArray", "RankSumResult"}


def parameter_facts(name, function):
    required = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name == "self":
            continue
        text = str(parameter.replace(annotation=parameter.empty))
        if parameter.kind is parameter.KEYWORD_ONLY:
            yield f"{name}(*, {text})"
        elif parameter.kind is parameter.VAR_KEYWORD:
            yield f"{name}(**)"
        elif parameter.kind is parameter.POSITIONAL_ONLY:
            yield f"{name}({text}, /) at {place}"
        else:
            yield f"{name}({text}) at {place}"
        if parameter.default is parameter.empty and not text.startswith("*"):
            required.append(parameter.name)
    # So a new parameter needs a default. A record, which the library fills, may gain any field.
    if not dataclasses.is_dataclass(function):
        yield f"{name} requires ({', '.join(required)})"


def class_facts(name, kind):
    yield from (f"{name} is a {base.__name__}" for base in kind.__mro__[1:-1])
    if issubclass(kind, Exception):
        return
    if kind.__name__ not in NOT_MADE_BY_USERS:
        yield from parameter_facts(name, kind)
    for member in {*vars(kind), *inspect.get_annotations(kind)}:
        value = getattr(kind, member, None)
        is_protocol = member.startswith("__") and not dataclasses.is_dataclass(kind)
        if member.startswith("_") and not is_protocol:
            continue
        if inspect.isroutine(value) and callable(value):
            if member not in {"__init__", "__del__", "__repr__", "__getstate__", "__reduce__"}:
                yield from parameter_facts(f"{name}.{member}", value)
        elif not is_protocol or isinstance(value, property):
            yield f"{name}.{member}"


def module_facts(module):
    for member in module.__all__:
        name, value = f"{module.__name__}.{member}", getattr(module, member)
        if inspect.isclass(value):
            yield from class_facts(name, value)
        elif callable(value):
            yield from parameter_facts(name, value)
        else:
            yield name


def facts(_folder):
    yield from module_facts(hr)
    for module in pkgutil.iter_modules(hr.__path__):
        if module.name.isidentifier() and not module.name.startswith(("_", "lib")):
            yield from module_facts(importlib.import_module(f"headrace.{module.name}"))
