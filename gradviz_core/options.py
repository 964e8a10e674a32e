"""Every option, once: the directive, ``defaults``, the command line and ``draw()`` all read this table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from . import values
from .problem import GradvizError, suggestion

# Only "running" options make code run again, and the drawing options in RECORDED.
Group = Literal["running", "page", "drawing"]
RECORDED = ("show-inputs", "show-values", "show-grads")


@dataclass(frozen=True)
class Option:
    name: str
    attribute: str
    parse: Callable[[object], Any]
    group: Group
    help: str


def _option(default: object, parse: Callable[[object], Any], group: Group, help: str) -> Any:
    return field(default=default, metadata={"parse": parse, "group": group, "help": help})


def _context_name(value: object) -> str | None:
    name = "" if value is None else str(value).strip().lower()
    return {"true": "", "false": None}.get(name, name)


@dataclass(frozen=True)
class Options:
    output: str = _option("", values.text, "running", "the expression to draw, instead of the last value")
    context: str | None = _option(
        None, _context_name, "running", "share variables with the page's other blocks of this context"
    )
    seed: int = _option(0, values.whole(0, 2**32 - 1), "running", "the seed for torch, random and NumPy")
    timeout: float = _option(60.0, values.seconds, "running", "seconds for the code, and for the layout")
    depends: tuple[str, ...] = _option(
        (), values.items, "running", "more files or globs whose change makes the code run again"
    )
    start_after: str = _option("", values.text, "running", "use the file after the line with this text")
    end_before: str = _option("", values.text, "running", "use the file before the line with this text")
    allow_empty: bool = _option(False, values.flag, "running", "draw tensors that have no graph")

    include_source: bool = _option(False, values.flag, "page", "show the code above the picture")
    nofigs: bool = _option(False, values.flag, "page", "run the code and draw nothing")
    caption: str = _option("", values.text, "page", "the figure's caption")
    name: str = _option("", values.text, "page", "a label for cross-references")
    alt: str = _option("", values.text, "page", "the picture's text for screen readers")
    align: str = _option("", values.choice("left", "center", "right"), "page", "left, center or right")
    width: str = _option("", values.css_length, "page", "the picture's width, such as 400px or 80%")
    class_: tuple[str, ...] = _option((), values.css_classes, "page", "more CSS classes for the figure")

    show_attrs: bool = _option(False, values.flag, "drawing", "list each operation's attributes")
    show_saved: bool = _option(False, values.flag, "drawing", "draw the tensors saved for backward")
    max_attr_chars: int = _option(50, values.whole(0), "drawing", "cut attribute values to this length")
    show_inputs: bool = _option(False, values.flag, "drawing", "draw the inputs that need no gradient")
    show_values: bool = _option(False, values.flag, "drawing", "show each forward value and its variable")
    show_grads: bool = _option(False, values.flag, "drawing", "show the gradient on each edge and leaf")
    show_flags: bool = _option(False, values.flag, "drawing", "show requires_grad, is_leaf, dtype and device")
    show_memory: bool = _option(False, values.flag, "drawing", "show the bytes kept for backward")
    detail: str = _option(
        "auto", values.choice("auto", "full", "ops", "modules"), "drawing", "auto, full, ops or modules"
    )
    depth: int | None = _option(None, values.whole(0), "drawing", "the level of modules to draw as boxes")
    expand: tuple[str, ...] = _option((), values.items, "drawing", "modules to keep open, by name or class")
    focus: str = _option("", values.text, "drawing", "the one module to draw, by name or class")
    direction: str = _option(
        "down", values.choice("down", "up", "right", "left"), "drawing", "down, up, right or left"
    )
    arrows: str = _option(
        "forward", values.choice("forward", "backward"), "drawing", "forward, or backward as gradients flow"
    )
    labels: str = _option(
        "backward",
        values.choice("backward", "forward"),
        "drawing",
        "backward (MulBackward0) or forward (mul)",
    )
    highlight: tuple[str, ...] = _option(
        (), values.items, "drawing", "tensors, operations or modules to mark"
    )
    legend: bool = _option(False, values.flag, "drawing", "add a key to the kinds of box")
    theme: str = _option(
        "auto", values.choice("auto", "classic"), "drawing", "auto, or classic for torchviz's look"
    )

    def changed(self, group: Group) -> dict[str, Any]:
        """The group's options that are off their default: a hash of these survives new options."""
        return {
            option.name: getattr(self, option.attribute)
            for option in OPTIONS.values()
            if option.group == group and getattr(self, option.attribute) != getattr(Options, option.attribute)
        }

    def updated(self, written: Mapping[str, object]) -> "Options":
        changes = {}
        for name, value in written.items():
            option = find_option(name)
            try:
                changes[option.attribute] = option.parse(value)
            except ValueError as wanted:
                got = "but it is empty" if value in (None, "") else f'not "{value}"'
                raise GradvizError(f'The option "{option.name}" must be {wanted}, {got}.') from None
        return replace(self, **changes)


def _spelling(name: object) -> str:
    return str(name).strip().lower().rstrip("_").replace("_", "-")


OPTIONS = {_spelling(f.name): Option(_spelling(f.name), f.name, **f.metadata) for f in fields(Options)}


def find_option(name: str, also: Iterable[str] = ()) -> Option:
    if option := OPTIONS.get(_spelling(name)):
        return option
    cure = suggestion(_spelling(name), [*OPTIONS, *also]) or f" The options are: {', '.join(OPTIONS)}."
    raise GradvizError(f'There is no option "{name}".{cure}')
