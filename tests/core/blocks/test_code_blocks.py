import inspect

import pytest

from gradviz_core.blocks.code_blocks import python_blocks


@pytest.mark.parametrize(
    ("docstring", "blocks"),
    [
        ("A.\n\n.. code-block:: python\n   :linenos:\n\n   a = 1\n\n   b = 2\n\nB.", ["a = 1\n\nb = 2"]),
        ("A.\n\n.. code-block:: yaml\n\n   a: 1", []),
        (
            "A.\n\nExample:\n    ```python\n    a = 1\n    ```\n    or\n    ~~~\n    b = 2\n    ~~~",
            ["a = 1", "b = 2"],
        ),
        ("A.\n\n```sh\nls\n```\nb = 2\n```autograd-graph\nc = 3\n```", []),
        ("A.\n\nExamples::\n\n    a = 1\n\nB.", ["a = 1"]),
        ("Examples::\n\n        a = 1\n    ", ["a = 1"]),
        ("A.\n\nExample:\n    a = 1", ["a = 1"]),
        ("A.\n\n.. math::\n\n    y = x\n\nIt gives::\n\n    a row of numbers", []),
        ("A.\n\n.. note::\n\n    Try this::\n\n        a = 1", ["a = 1"]),
    ],
)
def test_the_blocks_that_are_python(docstring, blocks):
    assert python_blocks(inspect.cleandoc(docstring)) == blocks
