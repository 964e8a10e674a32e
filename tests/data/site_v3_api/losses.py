"""A library of two functions."""


def hinge(score, target):
    """Zero once the score is beyond the margin.

    >>> score = torch.tensor([0.5, -2.0])
    >>> hinge(score, torch.ones(2))  # xdoctest: +IGNORE_WANT
    """
    return (1 - score * target).relu().mean()


def count(score):
    """It has no graph.

    >>> count(torch.ones(3))
    """
    return len(score)
