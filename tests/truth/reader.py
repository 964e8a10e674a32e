"""A model picture as a reader gets it: the words, lines and tooltips of a finished SVG."""

import itertools
import re
from dataclasses import dataclass, field
from xml.etree import ElementTree

SVG = "{http://www.w3.org/2000/svg}"
DASH, TIMES, ARROW = "\N{EN DASH}", "\N{MULTIPLICATION SIGN}", "\N{RIGHTWARDS ARROW}"
SHAPE = re.compile(rf"\([0-9{DASH}, ]+\)|scalar")
COUNT = r"[0-9][0-9.,]*[kMBT]?"
_NAME = r"[A-Za-z_][^ ,]*"
_NUMBER = r"-?[0-9][0-9.e-]*"
OTHERS = "with "  # how a list of parts beside some blocks begins
SOME = r"(?:the first|the last|every other one|[0-9]+)"  # of a row of blocks
# How a box begins to say that its blocks are related to open ones.
RELATED = re.compile(rf"like |first [A-Z], then|{SOME} (with|differ)|[0-9]+ (is|are) [A-Z]\b")
# A setting that changes from step to step, and how.
VARYING = re.compile(
    rf"([A-Za-z]\w*(?: \w+)*?) (varies|between {_NUMBER} and {_NUMBER}|{_NUMBER} (?:to|or) {_NUMBER}"
    rf"|{_NUMBER}, {_NUMBER}, {_NUMBER})"
)


@dataclass(eq=False)
class Part:
    """A box or an outline."""

    classes: set
    extent: tuple
    texts: list  # each with its style
    tooltip: dict
    number: int = 0
    outlines: list = field(default_factory=list)  # those around it
    flops: str = ""  # its texts about those, which are not among the others

    def text(self, *styles):
        return " | ".join(text for style, text in self.texts if not styles or style in styles)

    def rows(self):
        """Give the list of what it consists of, in one line."""
        return self.text("layers").replace("  | ", " ").replace(" | holds", " holds").replace(" | ", "")

    def lies_in(self, other):
        a, b = self.extent, other.extent
        return self is not other and b[0] <= a[0] and b[1] <= a[1] and a[2] <= b[2] and a[3] <= b[3]

    @property
    def computes(self):
        return bool(self.classes & {"op", "module"}) and "duplicate" not in self.classes

    def __str__(self):
        return f"[{self.text() or 'dot'}]"


@dataclass(eq=False)
class Line:
    tail: Part
    head: Part
    labels: list
    is_dashed: bool
    is_drawn: bool  # its boxes don't touch
    is_from_tag: bool

    @property
    def tensors(self):
        """Give how many tensors it says that it carries, by their number or their names. Else give 0."""
        for label in self.labels:
            if count := re.fullmatch("([0-9]+) tensors", label):
                return int(count[1])
            if re.fullmatch(rf"({_NAME}, )*{_NAME} and {_NAME}", label):
                return label.count(",") + 2
        return 0

    def __str__(self):
        return f"{self.tail} -{'; '.join(self.labels)}-> {self.head}"


def parsed(svg):
    """Give an SVG's root, with each text that was broken into lines in one piece again."""
    return ElementTree.fromstring(re.sub(r"</?tspan[^>]*>", "", svg))


class Picture:
    def __init__(self, svg):
        root = parsed(svg)
        self.is_model = "gradviz-model" in root.get("class")
        self.boxes, self.outlines, edges = [], [], []
        for group in root.findall(f"{SVG}g"):
            classes = {name.removeprefix("gradviz-") for name in group.get("class").split()}
            if "edge" in classes:
                edges.append((group, classes))
            elif "cluster" in classes:
                self.outlines.append(_part(group, classes, 0))
            elif classes & {"node", "dot", "duplicate"}:
                self.boxes.append(_part(group, classes, len(self.boxes)))
        for part in (*self.boxes, *self.outlines):
            part.outlines = [outline for outline in self.outlines if part.lies_in(outline)]
        self.lines = [self._line(group, classes) for group, classes in edges]
        self.footer = " ".join(text.text for text in root.findall(f"{SVG}text"))

    def _line(self, group, classes):
        tail, head, *original = (self.boxes[int(end)] for end in group.get("data-ends").split())
        is_from_tag = "duplicate" in tail.classes
        return Line(
            original[0] if is_from_tag else tail,
            head,
            [text.text for text in group.iter(f"{SVG}text")],
            bool(classes & {"edge-cut", "edge-input"}),
            group.find(f"{SVG}path") is not None,
            is_from_tag,
        )

    @property
    def says_inference(self):
        """Say whether the footer tells the reader not to look for gradients."""
        return "No gradient was recorded" in self.footer

    def into(self, box):
        return [line for line in self.lines if line.head is box]

    def out_of(self, box):
        return [line for line in self.lines if line.tail is box]


def _part(group, classes, number):
    rect = group.findall(f"{SVG}rect")[-1]
    x, y, width, height = (float(rect.get(name)) for name in ("x", "y", "width", "height"))
    texts = [(text.get("class", "").removeprefix("gradviz-"), text.text) for text in group.iter(f"{SVG}text")]
    rows = (row.partition(": ") for row in group.findtext(f"{SVG}title", "").splitlines())
    flops = " | ".join(text for _, text in texts if "FLOPs" in text)
    texts = [(style, text) for style, text in texts if "FLOPs" not in text]
    tooltip = {row[0]: row[2] for row in rows}
    return Part(classes, (x, y, x + width, y + height), texts, tooltip, number, flops=flops)


def fits(written, shape):
    """Say whether a shape is one that the text allows, as (1, 8) is for "(1, 4-16)"."""
    sizes = [[int(end) for end in size.split(DASH)] for size in re.findall(rf"[0-9{DASH}]+", written)]
    return len(sizes) == len(shape) and all(a[0] <= b <= a[-1] for a, b in zip(sizes, shape, strict=True))


def rounds_to(count, written):
    """Say whether a count can be written so, as 17,850 can be "17.9k" or "17.8k"."""
    unit = {"k": 10**3, "M": 10**6, "B": 10**9, "T": 10**12}.get(written[-1], 1)
    number = float(written.rstrip("kMBT").replace(",", "")) * unit
    return count == number if unit == 1 else abs(count - number) <= 0.5001 * 10 ** (len(str(count)) - 3)


def members(name):
    """Give each name that a name with ranges stands for, such as "layer1-2.0,2,...,8"."""
    pieces = re.split(rf"([0-9]+(?:[,{DASH}](?:…,)?[0-9]+)*)", name)
    choices = [_numbers(piece) if at % 2 else [piece] for at, piece in enumerate(pieces)]
    return ["".join(choice) for choice in itertools.product(*choices)]


def _numbers(written):
    items = written.split(",")
    if "…" in items:
        first, second, last = int(items[0]), int(items[1]), int(items[-1])
        return [*map(str, range(first, last, second - first)), str(last)]
    numbers = []
    for item in items:
        if DASH in item:
            first, last = item.split(DASH)
            low, high = sorted([int(first), int(last)])
            numbers += (str(number).zfill(min(len(first), len(last))) for number in range(low, high + 1))
        else:
            numbers.append(item)
    return numbers
