"""What is said of the steps at which an edge enters or leaves a series."""

from ..folding.regions import Steps


def leaving(steps: Steps | None) -> str:
    if not steps or steps.is_usual_exit:
        return ""
    return "from every step" if steps.is_all else f"from {_some(steps)}"


def entering(steps: Steps | None, word: str = "to") -> str:
    return f"{word} {_some(steps)}" if steps and not steps.is_all else ""


def _some(steps: Steps) -> str:
    if steps.parallel:
        return f"{len(steps.numbers)} of the {steps.count}"
    if len(steps.numbers) == 1:
        return f"step {min(steps.numbers) + 1} of {steps.count}"
    count = len(steps.numbers)
    if min(steps.numbers) == steps.count - count:
        return f"the last {count} steps"
    return f"the first {count} steps" if max(steps.numbers) == count - 1 else f"{count} steps"
