"""Write docs/python.md from the docstrings of what `waylog` exports."""

import ast
import inspect
import itertools
import re
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

import waylog
from waylog import Memory, WaylogError

PAGE = Path(__file__).parents[1] / "docs" / "python.md"
INTRODUCTION = """\
# Python

The API is what `waylog` exports: [`Memory`](#opening), [`inspect`](#inspect), [`download`](#download),
their [errors](#errors) and the [types](#types) of their results. Every other module is private and may
change. `make reference` writes this page from the docstrings.

```python
from waylog import Memory, NotFoundError

with Memory("first-home") as memory:
    memory.append({"type": "pose", "time": 0, "x": 1, "y": 2})
    memory.append({"type": "labels", "time": 0, "labels": ["cup"]})
    (cup,) = memory.find("cup").objects
    print(cup.label, cup.position)  # cup (1.0, 2.0, 0.0)
    try:
        memory.objects(place="kitchen")
    except NotFoundError as error:
        print(error)
```

Results have the fields of the command's JSON as attributes. They are frozen at the top level only: a list or
a dictionary in one can be changed, which does not change the memory. Three types print under their wire
names: `RecordRef` as `Ref`, `EntityBinding` as `Bound`, and `FactEvidence` as `Evidence`.

A time is Unix seconds, ISO 8601 with a zone, or an aware `datetime`. An object is given by its `id`.

These errors are not repeated under each method:

- `InvalidInputError`, if a name or a text to be stored is empty or too long, or an `ObjectState` is given in
  place of its `id`.
- `RefusedError`, for a write to a memory of the past, which `at` and `as_of` return.
- `UnavailableError`, if the log is out of reach or the memory is closed.

A command that the fold refuses, such as an edit of an unknown object, raises an error whose message begins
with "Refused:". It changes no belief, but it stays in the ledger and counts among the `rejects` of
`status`."""
EXPORTS = {name: getattr(waylog, name) for name in waylog.__all__ if name[0].isupper()}


def render() -> str:
    """Return the text of the page."""
    errors = {name: kind for name, kind in EXPORTS.items() if issubclass(kind, WaylogError)}
    blocks = [INTRODUCTION, *_methods(), "## Recordings", *_function("inspect", waylog.inspect)]
    blocks += ["## Models", *_function("download", waylog.download), "## Errors"]
    blocks.append("\n".join(f"- `{name}`: {inspect.getdoc(kind)}" for name, kind in errors.items()))
    blocks.append("## Types")
    for name, kind in EXPORTS.items():
        if name not in errors and kind is not Memory:
            blocks += [f"### `{name}`", inspect.getdoc(kind), "\n".join(_fields(kind))]
    return "\n\n".join(blocks) + "\n"


def _methods() -> Iterator[str]:
    """Yield the blocks of each public method, under the headings that the class has as comments."""
    for heading, name in re.findall(
        r"^    (?:# (.+)|def (__init__|[a-z]\w*))", inspect.getsource(Memory), re.M
    ):
        if heading:
            yield f"## {heading}"
        if inspect.isfunction(method := getattr(Memory, name, None)):
            yield from _function(name.replace("__init__", "Memory"), method)


def _function(call: str, function: Callable[..., object]) -> Iterator[str]:
    """Yield the blocks of one function or method."""
    signature = inspect.signature(function)
    arguments = [
        argument.replace(annotation=argument.empty)
        for argument in signature.parameters.values()
        if argument.name != "self"
    ]
    yield f"### `{call}`"
    yield f"`{call}{inspect.Signature(arguments)}`"
    for paragraph in inspect.getdoc(function).split("\n\n"):
        yield _section(paragraph, _type_name(signature.return_annotation))


def _section(paragraph: str, result: str) -> str:
    """Return a paragraph of a Google-style docstring as Markdown."""
    title, _, body = paragraph.partition(":\n")
    body = textwrap.dedent(body)
    if title in ("Returns", "Yields"):
        return f"{title} {result}. {body}"
    if title in ("Args", "Raises"):
        items = re.sub(r"^(\S+):", r"- `\1`:", body, flags=re.M).replace("\n    ", "\n  ")
        return items if title == "Args" else f"Raises:\n\n{items}"
    return paragraph


def _type_name(annotation: object) -> str:
    """Return a type as users would write it, linked to the first exported type in it."""
    text = inspect.formatannotation(annotation)
    for name, kind in EXPORTS.items():
        text = re.sub(rf"{kind.__module__}\.{kind.__name__}\b", name, text)
    text = re.sub(r"\w+\.", "", text).replace("Self", "Memory")
    linked = [name for name in re.findall(r"\w+", text) if name in EXPORTS]
    return f"[`{text}`](#{linked[0].lower()})" if linked else f"`{text}`"


def _fields(kind: type) -> Iterator[str]:
    """Yield a list item for each field of a class, with the string that follows the field in the source."""
    for base in reversed(kind.__mro__):
        if not base.__module__.startswith("waylog."):
            continue
        body = ast.parse(inspect.getsource(base)).body[0].body
        for statement, following in itertools.pairwise([*body, None]):
            if isinstance(statement, ast.AnnAssign) and "ClassVar" not in ast.unparse(statement.annotation):
                note = following.value.value if isinstance(following, ast.Expr) else ""
                item = f"- `{statement.target.id}`: {' '.join(note.split())}".removesuffix(": ")
                yield textwrap.fill(item, 120, subsequent_indent="  ", break_on_hyphens=False)


if __name__ == "__main__":
    PAGE.write_text(render())
