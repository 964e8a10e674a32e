"""From a folded graph to the scene of an operation picture, in the theme that the options ask for."""

from msgspec.structs import replace

from ....config.options import Options
from ....graph.selection import Selection
from ...facts.graph_index import GraphIndex
from ...folding.picks import Matches
from ...scene.footer import footer_with
from ...scene.parts import Scene
from ..folding.choice import Choice, matches_of_boxes, matches_of_nodes
from .classic_theme import classic_scene
from .default_theme import auto_scene
from .footer import own_sentences
from .words import renamed, with_words


class OperationScene:
    def __init__(self, choice: Choice, index: GraphIndex, options: Options) -> None:
        """Make the scene as far as it takes room, which is enough to tell whether it fits."""
        self._choice, self._index, self._options = choice, index, options
        folded, is_classic = renamed(choice.folded, choice.words, options), options.theme == "classic"
        if folded.full is not index.graph:
            index = GraphIndex(folded.full)
        # torchviz's boxes have no place for these.
        needs_ours = (
            options.show_inputs
            or options.show_values
            or options.show_grads
            or options.show_flags
            or options.show_memory
            or options.show_flops
            or options.labels == "forward"
            or (options.show_frozen and any(edge.cut for edge in folded.edges))
        )
        if is_classic and folded.is_whole and not needs_ours:
            scene = classic_scene(folded.full, options)
        else:
            scene = auto_scene(folded, index, options)
        scene = with_words(scene, choice.folded, choice.words)
        self.scene = replace(scene, classic=is_classic, backward=options.arrows == "backward")

    def finished(self, is_inferred: bool) -> Scene:
        """Give the scene with its footer."""
        own = list(own_sentences(self._choice.folded, self.scene, self._options))
        footer = footer_with(own, self._choice.focus, is_inferred, self.scene, self._index, self._options)
        return replace(self.scene, footer=footer)

    def matches_of(self, selection: Selection) -> Matches:
        matches_of = matches_of_nodes if self.scene.is_unfolded else matches_of_boxes
        return matches_of(self._choice.folded, selection)
