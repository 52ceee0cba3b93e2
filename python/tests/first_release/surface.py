"""Lists the public surface of whichever hearsim is imported."""

import importlib
import inspect
import typing

import typer

import hearsim
from hearsim.cli import app

MODULES = ["hearsim", "hearsim.host", "hearsim.shim", "hearsim.precision", "hearsim.security"]


def _parameters(function):
    """Those that may be given by position, in order, and the default of each."""
    parameters = inspect.signature(function).parameters.values()
    return {
        "positional": " ".join(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD),
        "defaults": {p.name: _default(p) for p in parameters},
    }


def _default(parameter):
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return "any number"
    if parameter.default is parameter.empty:
        return "required"
    plain = isinstance(parameter.default, str | int | float | tuple | None)
    return repr(parameter.default) if plain else type(parameter.default).__name__


def _ours(thing):
    return getattr(thing, "__module__", "").startswith("hearsim")


def python_names():
    """The parameters of each function, the members of each class, and each constant."""
    functions, members, constants = {}, {}, {}
    found = {
        f"{module}.{name}": getattr(importlib.import_module(module), name)
        for module in MODULES
        for name in importlib.import_module(module).__all__
    }
    for name, thing in found.items():
        if inspect.isfunction(thing):
            functions[name] = _parameters(thing)
        elif inspect.isclass(thing):
            own = {
                key: item
                for base in thing.__mro__
                if _ours(base)
                for key, item in vars(base).items()
            }
            names = {*own, *typing.get_type_hints(thing)} - {"model_config"}
            members[name] = sorted(key for key in names if not key.startswith("_"))
            members[name] += [f"is a {base.__name__}" for base in thing.__mro__[1:-1]]
            for key in own:
                method = getattr(thing, key, None)
                if (
                    inspect.isroutine(method)
                    and _ours(method)
                    and (key == "__init__" or key[0] != "_")
                ):
                    functions[f"{name}.{key}"] = _parameters(method)
        elif name != "hearsim.__version__":
            constants[name] = thing
    return {"functions": functions, "members": members, "constants": constants}


def flags(command=None, path="hear"):
    """For each command, its flags and numbered arguments, and how each takes its values."""
    command = command or typer.main.get_command(app)
    found = {path: {}}
    for index, parameter in enumerate(command.params):
        is_option = parameter.param_type_name == "option"
        form = "a switch" if is_option and parameter.is_flag else f"takes {parameter.nargs}"
        form += ", repeatable" * parameter.multiple
        form += ", required" if parameter.required else f", default {parameter.default}"
        found[path] |= dict.fromkeys(parameter.opts if is_option else [f"argument {index}"], form)
    for name, subcommand in getattr(command, "commands", {}).items():
        found |= flags(subcommand, f"{path} {name}")
    return found


def scenario_keys():
    """Every dotted key of a scenario."""
    schema = hearsim.Scenario.model_json_schema()

    def walk(node, path, enclosing):
        if name := node.get("$ref", "").rpartition("/")[2]:
            if name not in enclosing:  # steps nest
                yield from walk(schema["$defs"][name], path, {name, *enclosing})
            return
        yield path
        for key, child in node.get("properties", {}).items():
            yield from walk(child, f"{path}.{key}".lstrip("."), enclosing)
        for child in (*node.get("anyOf", ()), *node.get("oneOf", ()), node.get("items")):
            if child:
                yield from walk(child, path, enclosing)
        if isinstance(child := node.get("additionalProperties"), dict):
            yield from walk(child, f"{path}.*", enclosing)

    return sorted(set(walk(schema, "", set())) - {""})
