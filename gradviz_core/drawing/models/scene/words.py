"""A box as the author wants it: without what is switched off, and with the code's names in its tooltip."""

from msgspec.structs import replace

from ....config.options import Options
from ....picture.maths import cells_of
from ...scene.parts import Box, Detail, Heading, filled
from ..facts.boxes import BoxFacts
from ..facts.parameters import ParameterCount
from ..facts.words import BoxWords
from .boxes import region_box
from .titles import Titles


def worded_box(facts: BoxFacts, words: BoxWords | None, titles: Titles, options: Options) -> Box:
    shown, given = facts, facts.description.given
    if not options.show_names:
        shown = replace(shown, path="", inner_paths=())
    elif given and facts.path.lower() == given.text.lower():
        shown = replace(shown, path="")
    if not options.show_params:
        shown = replace(shown, parameters=ParameterCount())
    if given and facts.sign and cells_of(given.text) > 1:  # which no circle has room for
        shown = replace(shown, sign="")
    box = region_box(shown, titles, options)
    if shown is not facts:
        box = replace(box, parameters=facts.parameters.total)
    if not words:
        return box
    if given and shown.sign:
        box = replace(box, heading=Heading(given.text), spelled=Heading(given.text))
    elif (
        given
        and facts.description.formula
        and not facts.series
        and box.heading
        and not titles.uses_node_names
    ):
        box = replace(box, heading=replace(box.heading, title=given.text))  # in full
    if words.fill:
        box = box.spelled_out()
        others = (variant for variant in box.variants if variant != facts.description.kind)
        box = replace(box, variants=(*others, *filled(words.fill)))
    rows = [
        Detail("class", words.class_name),
        Detail("holds", ", ".join(words.contents)),
        Detail("operation", "" if box.spelled or not words.operation else titles.plain_word(words.operation)),
        Detail("variable", ", ".join(words.variables)),
    ]
    return replace(
        box,
        details=(*(row for row in rows if row.value), *box.details),
        called=words.called,
        variables=(*box.variables, *words.variables),
    )
