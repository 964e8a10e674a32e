"""The test of truth on whole collections of models. It is too slow for CI.

Give the names of collections (random, torchvision, timm, transformers), or Python files whose public
functions each give what is to be drawn. ``transformers:bert,t5`` picks some members. A model that plain
PyTorch can't run here is passed over, with the reason.
"""

import sys
import warnings
from collections import Counter

from truth.collections_of_models import named
from truth.transformers_models import PassedOver
from truth.verdict import seeded, svg_of, verdict_on
from truth.witness import witness


def sweep(collection):
    """Print each false statement and then the counts, and give the number of pictures that have any."""
    counts = Counter()
    for name, function, prepare in named(collection):
        try:
            seeded(prepare)()
            run = witness(seeded(function))
            assert any(value.is_reached for value in run.outputs), "its result has no graph"
        except Exception as error:
            reason = error if isinstance(error, PassedOver) else f"it does not run: {error!r:.100}"
            print(f"{name} is passed over, since {reason}", file=sys.stderr)
            counts["passed over"] += 1
            continue
        try:
            verdict = verdict_on(svg_of(function), run)
        except ValueError as error:
            print(f"{name} is not drawn: {error}")
            counts["false"] += 1
            continue
        for _, sentence in verdict.false:
            print(f"{name}: {sentence}", flush=True)
        counts.update(pictures=1, statements=verdict.checked.total(), false=bool(verdict.false))
    print(f"{collection}: {dict(counts)}")
    return counts["false"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.exit(1 if sum(map(sweep, sys.argv[1:])) else 0)
