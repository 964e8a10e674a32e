"""A figure taken apart as a reader does: its title, its overview, and each inset with its block."""

import copy
import re
from dataclasses import dataclass, replace
from xml.etree import ElementTree

from truth.reader import COUNT, SVG, Picture, parsed
from truth.witness import Run


@dataclass
class Inset:
    letter: str
    name: str
    parameters: str
    remark: str
    path: str
    picture: Picture
    flops: str


class Figure:
    def __init__(self, svg, run):
        root = parsed(svg)
        footer = " ".join(text.text for text in root.findall(f"{SVG}text"))
        prefix = re.search("Class names drop “(.*?)”", footer)
        self.prefix = prefix[1] if prefix else ""
        live = (call for call in run.calls if any(op.is_live for op in run.operations[call.start : call.end]))
        self.restored = _restore_classes(root, self.prefix, {call.kind for call in live})
        title = [text for group in _groups(root, "title") for text in group]
        self.title = " ".join(text.text for text in title if text.get("class") == "gradviz-large")
        numbers = (text.text.split(" · ") for text in title if text.get("class") == "gradviz-detail")
        self.numbers = [number for row in numbers for number in row]
        self.letters = {}  # by box
        self.overview = self._picture(root, root, 0)
        # A total in the title, with no more said of it, is read as all trainable.
        total = re.fullmatch(rf"({COUNT}) parameters?", self.numbers[0]) if self.numbers else None
        if total and not re.search(rf"{COUNT} parameters?[,:]", footer):
            self.overview.footer = f"{total[1]} parameters, all trainable. {footer}"
        self.insets, first_box = [], len(self.overview.boxes)
        for group in (inset for insets in _groups(root, "insets") for inset in insets):
            (frame,) = _groups(group, "surround")
            texts = {
                text.get("class").removeprefix("gradviz-"): text.text for text in frame.findall(f"{SVG}text")
            }
            picture, path = self._picture(root, group, first_box), frame.findtext(f"{SVG}title", "")
            picture.footer = footer
            path, _, kind = path.partition("\nclass: ")  # which it gives if the author has renamed it
            remarks = (
                text.text for text in frame.findall(f"{SVG}text") if text.get("class") == "gradviz-detail"
            )
            counts = texts.get("name", "").split(" · ")
            flops = counts.pop() if "FLOP" in counts[-1] else ""
            parameters = "".join(counts)
            parts = kind or texts["heading"], parameters, " ".join(remarks)
            letter = frame.find(f"{SVG}g/{SVG}text").text
            self.insets.append(Inset(letter, *parts, path.removeprefix("module: "), picture, flops))
            first_box += len(picture.boxes)

    def _picture(self, root, group, first_box):
        """Give one part as a picture of its own, and note the letters on its boxes."""
        own = ElementTree.Element(root.tag, root.attrib)
        own.extend(copy.deepcopy(child) for child in group if child.get("class") != "gradviz-insets")
        letters = []
        for part in own:
            if ends := part.get("data-ends"):
                part.set("data-ends", " ".join(str(int(end) - first_box) for end in ends.split()))
            if re.search(r"gradviz-(node|dot|duplicate)\b", part.get("class", "")):
                letters.append(["".join(letter.itertext()) for letter in _groups(part, "letter")])
                for letter in _groups(part, "letter"):
                    part.remove(letter)
        picture = Picture(ElementTree.tostring(own, encoding="unicode"))
        self.letters |= dict(zip(picture.boxes, letters, strict=True))
        return picture


def _groups(parent, name):
    return [
        group for group in parent.findall(f"{SVG}g") if group.get("class").split()[0] == f"gradviz-{name}"
    ]


def _restore_classes(root, prefix, classes):
    """Put the prefix back before each word that is a class only with it. Give how many there were."""
    count = 0

    def restored(word):
        nonlocal count
        is_short = prefix and word[0] not in classes and prefix + word[0] in classes
        count += bool(is_short)
        return prefix + word[0] if is_short else word[0]

    for group in root.iter(f"{SVG}g"):
        for text in group.findall(f"{SVG}text"):
            text.text = re.sub(r"(?<![\w.])[A-Z]\w+", restored, text.text or "")
    return count


def part_of(match, call):
    """Give a module's call as a run of its own. What it takes are inputs, and what it gives are outputs."""
    run, first = match.run, match.run.calls.index(call)
    calls = [inner for inner in run.calls[first:] if inner is call or call in match.around(inner.caller)]
    numbers, values = {run.calls.index(inner): at for at, inner in enumerate(calls)}, {}

    def own(value):
        if value not in values:
            maker = match.maker(value)
            if maker and call.start <= value.maker < call.end:
                values[value] = replace(value, maker=value.maker - call.start)
            else:  # Masks and tables that are made of nothing else are left out.
                is_input = not value.weight and not value.is_buffer and _is_of_data(match, value)
                is_buffer = not value.weight and not is_input
                values[value] = replace(value, maker=None, is_data=is_input, is_buffer=is_buffer)
                values[value].is_mask = match.is_of_indices(value)
        return values[value]

    operations = [
        replace(
            op,
            inputs=list(map(own, op.inputs)),
            results=list(map(own, op.results)),
            call=numbers.get(op.call),
        )
        for op in match.within(call)
    ]
    inner_calls = [
        replace(
            inner,
            caller=numbers.get(inner.caller),
            start=inner.start - call.start,
            end=inner.end - call.start,
            inputs=[own(value) for value in inner.inputs if inner is not call or own(value).is_data],
        )
        for inner in calls
    ]
    later = [value for op in run.operations[call.end :] if op.is_live for value in op.inputs]
    made = (value for value in dict.fromkeys([*later, *run.outputs]) if value in values)
    return Run(operations, inner_calls, [own(value) for value in made if own(value).maker is not None])


def _is_of_data(match, value):
    """Say whether a weight or a floating-point input is behind a value."""
    pending, seen = [value], set()
    given = {value for call in match.live_calls if call.caller is None for value in call.inputs}
    for value in pending:
        if value.weight or value.is_reached or (value in given and value.is_float):
            return True
        if (operation := match.maker(value)) and operation not in seen:
            seen.add(operation)
            pending += operation.inputs
    return False
