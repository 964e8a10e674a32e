"""What is said of the steps at which an edge enters or leaves a series."""

from ..folding.regions import Steps


def leaving(steps: Steps | None) -> str:
    """A repeat is taken to be left at its last step, and things side by side all to be used."""
    if not steps or steps.numbers == (set(range(steps.count)) if steps.parallel else {steps.count - 1}):
        return ""
    return "from every step" if len(steps.numbers) == steps.count else f"from {_some(steps)}"


def entering(steps: Steps | None, word: str = "to") -> str:
    """An input is taken to go to every step."""
    return f"{word} {_some(steps)}" if steps and len(steps.numbers) < steps.count else ""


def _some(steps: Steps) -> str:
    if steps.parallel:
        return f"{len(steps.numbers)} of the {steps.count}"
    if len(steps.numbers) == 1:
        return f"step {min(steps.numbers) + 1} of {steps.count}"
    return f"{len(steps.numbers)} steps"
