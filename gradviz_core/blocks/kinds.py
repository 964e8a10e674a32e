"""The types that a worker shares with the code that reads blocks. This imports no option."""

from typing import Literal

# "names" stands for those of a docstring's module, and "example" for the autodoc setting's code.
PartKind = Literal["setup", "names", "body", "file", "module", "example"]
# The first and last line of an example, and the name of the exception that it is expected to raise.
Raises = tuple[int, int, str]
# The name and the code of each argument that "autodoc_arguments" has for an object.
Arguments = tuple[tuple[str, str], ...]
