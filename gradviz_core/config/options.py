"""The table of options, which the directive, ``defaults``, the command line and ``draw()`` all read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple, get_args

from ..errors import GradvizError, suggestion
from . import parsers

# Only "running" options make code run again, and the drawing options that show what is RECORDED.
Group = Literal["running", "page", "drawing", "file"]
RECORDED: tuple[Literal["inputs", "values", "grads"], ...] = ("inputs", "values", "grads")
_FILLS = ("conv", "linear", "attention", "recurrent", "norm", "activation", "pool", "embedding")
_OF_LINES = ("rename", "group", "fill")
# These may be given several times on a command line.
REPEATABLE = ("notes", "dims", *_OF_LINES)
# Quotes around the value of any other option are a slip.
_VERBATIM = ("output", "compare", "start-after", "end-before", "caption", "alt", "notes", *_OF_LINES)


class Option(NamedTuple):
    name: str
    attribute: str
    parse: Callable[[object], Any]
    group: Group
    help: str


def _option(default: object, parse: Callable[[object], Any], group: Group, help: str) -> Any:
    return field(default=default, metadata={"parse": parse, "group": group, "help": help})


def _context_name(value: object) -> str | None:
    name = "" if value is None else str(value).strip().lower()
    # These are commands in matplotlib's plot directive, or turn a flag off. As names, they would share state.
    if name in ("reset", "close-figs", "no", "off", "none"):
        raise ValueError('a new name to start afresh, or "false" for no context')
    return {"true": "", "false": None}.get(name, name)


@dataclass(frozen=True)
class Options:
    """The options of one block, or a site's defaults."""

    output: str = _option("", parsers.text, "running", "The expression to draw, instead of the last value.")
    compare: str = _option(
        "",
        parsers.expressions,
        "running",
        "Two or three expressions, or a dict of them by title, to draw with their differences marked.",
    )
    raises: str = _option(
        "", parsers.exception, "running", "An exception that the code must raise. The figure shows where."
    )
    show_output: bool = _option(False, parsers.flag, "running", "Show what the code printed.")
    context: str | None = _option(
        None,
        _context_name,
        "running",
        'Share variables with the other blocks of this name on the page. "false" turns a default off.',
    )
    seed: int = _option(
        0, parsers.whole(0, 2**32 - 1), "running", 'For the global generators of torch, "random" and NumPy.'
    )
    timeout: float = _option(
        60.0, parsers.seconds, "running", "Seconds for the code, and as many for each try at a layout."
    )
    depends: tuple[str, ...] = _option(
        (),
        parsers.items,
        "running",
        (
            "More files, folders or globs whose change makes the code run again. A file that may be "
            "absent needs a glob."
        ),
    )
    start_after: str = _option(
        "",
        parsers.text,
        "running",
        "Run and show only what follows the first line of the file with this text.",
    )
    end_before: str = _option(
        "", parsers.text, "running", "Run and show only what comes before the line with this text."
    )
    allow_empty: bool = _option(False, parsers.flag, "running", "Draw tensors that have no graph.")

    include_source: bool = _option(
        False,
        parsers.flag,
        "page",
        (
            'Show the code, beside the picture if both fit the column. For a "package.module:function" '
            "source, that is the function."
        ),
    )
    nofigs: bool = _option(
        False, parsers.flag, "page", 'Run the code and draw no picture. With "table", the table stands alone.'
    )
    caption: str = _option(
        "", parsers.text, "page", "The caption of the figure, with the inline markup of the page."
    )
    name: str = _option(
        "", parsers.text, "page", "A label for cross-references. In MkDocs it is the id of the figure."
    )
    alt: str = _option(
        "",
        parsers.text,
        "page",
        "What screen readers say for the picture, instead of a sentence made from the graph.",
    )
    align: str = _option(
        "",
        parsers.choice("left", "center", "right"),
        "page",
        '"left", "center" or "right". Text flows around a figure at the side.',
    )
    width: str = _option(
        "", parsers.css_length, "page", 'The width of the picture, such as "400px" or "80%".'
    )
    class_: tuple[str, ...] = _option(
        (), parsers.css_classes, "page", 'More CSS classes for the figure. In Python it is "class_".'
    )
    collapse: bool = _option(
        False, parsers.flag, "page", 'Put the figure, with any code that it shows, in a closed "details".'
    )

    show_attrs: bool = _option(False, parsers.flag, "drawing", "List the attributes of each operation.")
    show_saved: bool = _option(False, parsers.flag, "drawing", "Draw the tensors saved for backward.")
    max_attr_chars: int = _option(50, parsers.whole(0), "drawing", "Cut attribute values to this length.")
    show_inputs: bool = _option(
        False, parsers.flag, "drawing", "Draw the tensors and numbers that need no gradient."
    )
    show_values: bool = _option(False, parsers.flag, "drawing", "Show each forward value, and its variable.")
    show_grads: bool = _option(
        False, parsers.flag, "drawing", "Show the gradient on each edge, and the total at each leaf."
    )
    show_flags: bool = _option(
        False,
        parsers.flag,
        "drawing",
        (
            'Show "requires_grad", "is_leaf", "retains_grad", the dtype, the device, and whether ".grad" '
            "is set."
        ),
    )
    show_memory: bool = _option(False, parsers.flag, "drawing", "Show the bytes kept for backward.")
    show_flops: bool = _option(
        False, parsers.flag, "drawing", "Show the FLOPs of the forward pass, on each box and in total."
    )
    table: bool = _option(False, parsers.flag, "drawing", "List the layers in a table under the picture.")
    show_frozen: bool | None = _option(
        None,
        parsers.flag,
        "drawing",
        (
            "Draw the modules that fed the output but that no gradient reaches, and mark frozen weights. "
            'It is on by default, except with "detail: full" or "theme: classic".'
        ),
    )
    detail: str = _option(
        "auto",
        parsers.choice("auto", "full", "ops", "modules"),
        "drawing",
        (
            '"auto" folds a graph to fit a column. "full" draws every node, "ops" every operation, and '
            '"modules" a box for each module.'
        ),
    )
    depth: int | None = _option(
        None,
        parsers.whole(0),
        "drawing",
        (
            "Draw a box for each module at this level. Level 0 is the model, and level 1 is what it calls. "
            'It turns "detail: auto" into "detail: modules", whose default level is 1.'
        ),
    )
    expand: tuple[str, ...] = _option(
        (),
        parsers.items,
        "drawing",
        "Modules or groups to keep open. Globs work. A variable that a loop assigns unrolls that loop.",
    )
    fold: tuple[str, ...] = _option((), parsers.items, "drawing", "Modules to keep closed.")
    keep: tuple[str, ...] = _option(
        (), parsers.items, "drawing", "What to give a box though it is left out by default, such as dropout."
    )
    rename: tuple[str, ...] = _option(
        (),
        parsers.lines("fc1: Hidden layer"),
        "drawing",
        'Lines of "pattern: text", to replace a title or a name. "$...$" is maths.',
    )
    group: tuple[str, ...] = _option(
        (),
        parsers.lines("add, norm: Add & Norm"),
        "drawing",
        'Lines of "pattern, pattern: title". Each run of boxes that has all the patterns becomes one box.',
    )
    fill: tuple[str, ...] = _option(
        (),
        parsers.lines("mixer: attention", _FILLS),
        "drawing",
        f'Lines of "pattern: kind", to colour a box or an outline. The kinds are {", ".join(_FILLS)}.',
    )
    dims: tuple[str, ...] = _option(
        (), parsers.named_sizes, "drawing", 'Names for sizes, as in "B=2, T=10". The footer gives the key.'
    )
    show_shapes: bool = _option(True, parsers.flag, "drawing", 'With "false", shapes are left out.')
    show_names: bool = _option(
        True, parsers.flag, "drawing", 'With "false", the attribute names of modules are left out.'
    )
    show_params: bool = _option(
        True, parsers.flag, "drawing", 'With "false", counts of parameters are left out.'
    )
    focus: str = _option("", parsers.text, "drawing", "The one module to draw, by path or class.")
    insets: tuple[str, ...] | None = _option(
        None,
        parsers.items_or_flag,
        "drawing",
        'The blocks to draw beside the overview, by path or class. By default we choose. "false" gives none.',
    )
    title: str | None = _option(
        None,
        parsers.text_or_flag,
        "drawing",
        'The line over the picture. By default it is the class of the model. "false" gives none.',
    )
    height: str = _option(
        "",
        parsers.fixed_length,
        "drawing",
        'With "width", the room to fold the picture for, such as "250pt". Its text stays 7 pt or more.',
    )
    direction: str = _option(
        "down",
        parsers.choice("down", "up", "right", "left"),
        "drawing",
        'The way the forward pass runs: "down", "up", "right" or "left".',
    )
    arrows: str = _option(
        "forward",
        parsers.choice("forward", "backward"),
        "drawing",
        '"forward", or "backward" as gradients flow.',
    )
    labels: str = _option(
        "auto",
        parsers.choice("auto", "backward", "forward"),
        "drawing",
        (
            '"backward" for "MulBackward0", or "forward" for "mul". "auto" is "forward" in a model picture, '
            'and "backward" in an operation picture.'
        ),
    )
    highlight: tuple[str, ...] = _option(
        (), parsers.items, "drawing", "Tensors, operations or modules to mark. Globs work."
    )
    notes: tuple[str, ...] = _option(
        (),
        parsers.notes,
        "drawing",
        'A line for each note, as "pattern: text". Its box gets a number, and the text goes below.',
    )
    hide: tuple[str, ...] = _option(
        (), parsers.items, "drawing", "Tensors, operations or modules to leave out. Edges pass through them."
    )
    expect: tuple[str, ...] = _option(
        (),
        parsers.items,
        "drawing",
        'Tensors, operations or modules that must be in the autograd graph, or after "not" must not be.',
    )
    legend: bool = _option(False, parsers.flag, "drawing", "Add a key to the kinds of box in the picture.")
    footer: bool = _option(
        True, parsers.flag, "drawing", 'With "false", our remarks under the picture are left out.'
    )
    theme: str = _option(
        "auto", parsers.choice("auto", "classic"), "drawing", '"auto", or "classic" for the look of torchviz.'
    )

    colors: str = _option(
        "auto",
        parsers.choice("auto", "light", "dark"),
        "file",
        '"light" or "dark". With "auto", an image is light, and an ".html" file follows the system.',
    )
    background: str = _option(
        "solid", parsers.choice("solid", "none"), "file", '"solid", or "none" for a transparent image.'
    )
    dpi: int | None = _option(
        None, parsers.whole(1, 2400), "file", 'The pixels for each inch of a ".png" file.'
    )

    # Authors can't set these: the patterns of the site's links to this figure, and those that need a box.
    links: tuple[str, ...] = ()
    boxed_links: tuple[str, ...] = ()

    @property
    def note_patterns(self) -> tuple[str, ...]:
        return tuple(parsers.unquoted(note.partition(": ")[0]) for note in self.notes)

    @property
    def note_texts(self) -> tuple[str, ...]:
        return tuple(note.partition(": ")[2] for note in self.notes)

    @property
    def picked(self) -> tuple[str, ...]:
        """Give the patterns whose matches should have a box of their own."""
        return *self.highlight, *self.note_patterns, *self.boxed_links

    @property
    def aliases(self) -> dict[str, list[str]]:
        """Give the patterns that each of the author's own names stands for."""
        aliases: dict[str, list[str]] = {}
        for patterns, text in map(parsers.split_line, (*self.rename, *self.group)):
            aliases.setdefault(text, []).extend(patterns)
        return aliases

    @property
    def shows_variables(self) -> bool:
        return self.show_values or self.show_flags

    @property
    def counts_flops(self) -> bool:
        return self.show_flops or self.table

    @property
    def shows_graph(self) -> bool:
        """Say whether the block's graph is shown at all, as a picture or as a table."""
        return self.table or not self.nofigs

    @property
    def is_about_autograd(self) -> bool:
        """Say whether they ask for what an operation picture shows best."""
        return (
            self.show_saved
            or self.show_attrs
            or self.show_values
            or self.show_grads
            or self.show_flags
            or self.show_inputs
            or self.theme == "classic"
        )

    @property
    def has_listing(self) -> bool:
        return self.include_source or self.show_output

    @property
    def shows_frozen(self) -> bool:
        by_default = self.detail != "full" and self.theme != "classic"
        return by_default if self.show_frozen is None else self.show_frozen

    def check_subject(self) -> None:
        given = [name for name in ("output", "compare", "raises") if getattr(self, name)]
        if len(given) > 1:
            raise GradvizError(f'"{given[0]}" and "{given[1]}" both say what to draw. Remove one.')

    @property
    def recorded(self) -> list[Literal["inputs", "values", "grads"]]:
        """Give what the run must record for these options.

        A comparison shows the inputs that differ, and an error shows where the backward pass stopped.
        """
        is_asked = {
            "inputs": self.show_inputs or self.compare,
            "values": self.show_values,
            "grads": self.show_grads or self.raises,
        }
        return [name for name in RECORDED if is_asked[name]]

    def changed(self, group: Group) -> dict[str, Any]:
        """Give the group's options that are off their default. A hash of these survives new options."""
        return {
            name: value
            for name, attribute, default in _DEFAULTS[group]
            if (value := getattr(self, attribute)) != default
        }

    def updated(self, written: Mapping[str, object]) -> "Options":
        changes = {}
        for name, value in written.items():
            option = find_option(name)
            if isinstance(value, str) and option.name not in _VERBATIM:
                value = parsers.unquoted(value)
            try:
                changes[option.attribute] = option.parse(value)
            except GradvizError:
                raise
            except ValueError as wanted:
                got = "but it is empty" if value in (None, "") else f'not "{value}"'
                raise GradvizError(f'The option "{option.name}" must be {wanted}, {got}.') from None
        return replace(self, **changes)


def _spelling(name: object) -> str:
    return str(name).strip().lower().rstrip("_").replace("_", "-")


def _defaults_of(group: Group) -> list[tuple[str, str, Any]]:
    """Give the name, the attribute and the default of each option in the group."""
    options = (option for option in OPTIONS.values() if option.group == group)
    return [(option.name, option.attribute, getattr(Options, option.attribute)) for option in options]


OPTIONS = {
    _spelling(declared.name): Option(_spelling(declared.name), declared.name, **declared.metadata)
    for declared in fields(Options)
    if declared.metadata
}
_DEFAULTS = {group: _defaults_of(group) for group in get_args(Group)}


def find_option(name: str, also: Iterable[str] = ()) -> Option:
    if option := OPTIONS.get(_spelling(name)):
        return option
    advice = suggestion(_spelling(name), [*OPTIONS, *also]) or f" The options are: {', '.join(OPTIONS)}."
    raise GradvizError(f'There is no option "{name}".{advice}')
