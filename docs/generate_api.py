"""Generate docs/api.md from the docstrings of the public API: ``python -m docs.generate_api``."""

import inspect
import pkgutil
import re
import textwrap
from annotationlib import Format
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
OUTPUT_PATH = ROOT / "docs" / "api.md"
INTRODUCTION = """# API reference

Every export of the library, and every other name that the manual or the notebooks import. This page is generated from
the docstrings by `make docs`. Shapes are in parentheses: (n, K) is n examples by K classes. `alpha` is the error rate.
"""
SECTION_TITLES = {"Args": "Parameter", "Attributes": "Attribute", "Returns": "", "Yields": "", "Raises": ""}


@dataclass(frozen=True)
class Entry:
    """One documented object. ``name`` is qualified by its class, if it is a method or a property."""

    module: str
    name: str
    value: Any
    docstring: str

    @property
    def anchor(self) -> str:
        return f"{self.module}.{self.name}"


class Verbatim(str):
    """A default value that a signature prints without quotes."""

    __repr__ = str.__str__


def find_exports() -> dict[str, list[str]]:
    """Map each public module to its names: those in an ``__all__``, and those that the manual or notebooks use."""
    exports: dict[str, set[str]] = {}
    for path in [*ROOT.glob("ecpc_core/**/*.py"), ROOT / "ecpc_ui/report/__init__.py"]:
        if re.search(r"\b__all__ =", path.read_text(encoding="utf-8")):
            module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
            exports[module] = set(import_module(module).__all__)
    exported_ids = {id(getattr(import_module(module), name)) for module, names in exports.items() for name in names}
    for reference in find_documented_references():
        value, (module, _, name) = pkgutil.resolve_name(reference), reference.rpartition(".")
        is_module_member = inspect.ismodule(pkgutil.resolve_name(module)) and not inspect.ismodule(value)
        if is_module_member and id(value) not in exported_ids:
            exports.setdefault(module, set()).add(name)
    return {module: sorted(exports[module], key=lambda name: (name.lower(), name)) for module in sorted(exports)}


def find_documented_references() -> Iterator[str]:
    """Yield the dotted name of everything that the manual and the notebooks import or mention."""
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.py")]:
        if path.name not in {OUTPUT_PATH.name, "architecture.md"}:
            text = path.read_text(encoding="utf-8")
            yield from re.findall(r"`(ecpc_(?:core|ui\.report)(?:\.\w+)+)", text)
            # The form "`function(...)`, in `module`".
            for name, module in re.findall(r"`(\w+)[^`]*`,? in\s`(ecpc_core[\w.]+)`", text):
                yield f"{module}.{name}"
            for module, names in re.findall(r"from (ecpc_[\w.]+) import ([\w, ]+)", text):
                yield from (f"{module}.{name.split()[0]}" for name in names.split(","))


def collect_entries() -> Iterator[Entry]:
    """Yield every export, each class followed by its public methods and properties."""
    for module, names in find_exports().items():
        for name in names:
            value = getattr(import_module(module), name)
            yield Entry(module, name, value, inspect.cleandoc(value.__doc__ or "") if callable(value) else "")
            if inspect.isclass(value):
                for member_name, member in collect_members(value).items():
                    yield Entry(module, f"{name}.{member_name}", member, inspect.cleandoc(member.__doc__ or ""))


def collect_members(cls: type) -> dict[str, Any]:
    """Return the public methods and properties of ``cls``. An undocumented override resolves to its base's."""
    members: dict[str, Any] = {}
    for base in (base for base in cls.__mro__ if base.__module__.startswith("ecpc_")):
        for name, attribute in vars(base).items():
            member = getattr(base, name) if isinstance(attribute, classmethod | staticmethod) else attribute
            is_member = inspect.isroutine(member) or isinstance(member, property | cached_property)
            is_ours = getattr(member, "__module__", "ecpc_").startswith("ecpc_")
            if is_member and is_ours and not name.startswith("_") and not (name in members and members[name].__doc__):
                members[name] = member
    return members


def get_signature(value: Any) -> inspect.Signature | None:
    """Return the signature without ``self``, or None for a constant, a property or a plain exception."""
    if not callable(value) or (
        inspect.isclass(value) and not inspect.isfunction(value.__init__) and not hasattr(value, "_fields")
    ):
        return None
    signature = inspect.signature(value, annotation_format=Format.STRING)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
    return_annotation = signature.empty if inspect.isclass(value) else signature.return_annotation
    return signature.replace(parameters=parameters, return_annotation=return_annotation)


def parse_docstring(docstring: str) -> tuple[str, dict[str, str], str]:
    """Split a Google-style docstring into its description, its sections by title, and its doctest."""
    text, prompt, example = docstring.partition(">>> ")
    pattern = re.compile(rf"^({'|'.join(SECTION_TITLES)}):\n((?:    .*\n?)+)", re.MULTILINE)
    sections = {title: textwrap.dedent(body).strip() for title, body in pattern.findall(text)}
    return re.sub(r"\n{3,}", "\n\n", pattern.sub("", text)).strip(), sections, prompt + example


def parse_fields(section: str) -> dict[str, str]:
    """Map the names in an ``Args`` or ``Attributes`` section to their descriptions."""
    fields = (field.partition(":") for field in re.split(r"\n(?=\S)", section) if field)
    return {name: " ".join(description.split()) for name, _, description in fields}


def format_value(value: Any) -> str:
    """Format a default or a constant, without addresses or absolute paths."""
    if isinstance(value, Path):
        return f"ROOT / {value.relative_to(ROOT).as_posix()!r}"
    text = getattr(value, "__name__", None) or " ".join(repr(value).split())
    return text if len(text) <= 100 else f"{type(value).__name__}(...)"


def format_signature(entry: Entry) -> str:
    if (signature := get_signature(entry.value)) is None:
        is_constant = "." not in entry.name and not callable(entry.value)
        return f"```py\n{entry.name} = {format_value(entry.value)}\n```" if is_constant else ""
    parameters = [
        parameter.replace(default=Verbatim(format_value(parameter.default)))
        if parameter.default is not parameter.empty
        else parameter
        for parameter in signature.parameters.values()
    ]
    text = signature.replace(parameters=parameters).format(
        max_width=110 - len(entry.name), quote_annotation_strings=False
    )
    return f"```py\n{entry.name}{text}\n```"


def format_section(title: str, body: str) -> str:
    if not (heading := SECTION_TITLES[title]):
        return f"**{title}:** {body}"
    rows = (f"| `{name}` | {text.replace('|', r'\|')} |" for name, text in parse_fields(body).items())
    return "\n".join([f"| {heading} | Description |", "|---|---|", *rows])


def format_entry(entry: Entry) -> str:
    description, sections, example = parse_docstring(entry.docstring)
    prose = [description, *(format_section(title, body) for title, body in sections.items())]
    blocks = [
        f'{"####" if "." in entry.name else "###"} <a id="{entry.anchor}"></a>`{entry.name}`',
        format_signature(entry),
        *(text.replace("``", "`") for text in prose),
        example and f"```pycon\n{example}\n```",
    ]
    return "\n\n".join(filter(None, blocks))


def generate_reference() -> str:
    """Return the Markdown of docs/api.md. An object with several names is documented once, and linked elsewhere."""
    index: dict[str, list[str]] = {}
    first_entries: dict[int, Entry] = {}
    body, owner = [], None
    for entry in collect_entries():
        first = first_entries.setdefault(id(entry.value), entry) if entry.docstring else entry
        if entry.module not in index:
            body.append(f"## `{entry.module}`")
        if "." not in entry.name:
            index.setdefault(entry.module, []).append(f"[`{entry.name}`](#{first.anchor})")
            owner = entry if first is entry else None
        elif owner is None:
            continue
        if first is entry:
            body.append(format_entry(entry))
        else:
            level = "####" if "." in entry.name else "###"
            body.append(f"{level} `{entry.name}`\n\nSee [`{first.anchor}`](#{first.anchor}).")
    rows = "\n".join(f"| `{module}` | {', '.join(links)} |" for module, links in index.items())
    return f"{INTRODUCTION}\n| Module | Names |\n|---|---|\n{rows}\n\n" + "\n\n".join(body) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(generate_reference(), encoding="utf-8", newline="\n")
