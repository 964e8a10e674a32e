"""Finding a line's statement in a module, of which only the function's own lines are parsed."""

import pytest

from gradviz_core.recording.observers.source_lines import SourceLines

MODULE = '''\
import functools
class Net:
    @functools.cache
    def method(self, x):
        for _ in x:
            a, b = (
                x, x
            )
    def margin(self):
        text = """
not indented"""
        return text
size = 1
def outer():
    def inner(x):
        z = x
    return inner
'''


@pytest.mark.parametrize(
    ("function", "line", "starts", "variables"),
    [
        ("Net.method.__wrapped__", 7, [5, 6], ("a", "b")),
        ("Net.margin", 11, [10], ("text",)),
        ("outer()", 16, [16], ("z",)),
        ("outer", 17, [17], ()),
    ],
)
def test_the_statements_around_a_line(tmp_path, function, line, starts, variables):
    (path := tmp_path / "net.py").write_text(MODULE)
    exec(compile(MODULE, str(path), "exec"), scope := {})
    code, lines = eval(function, scope).__code__, SourceLines()
    assert [statement.lineno for statement in lines.statements_at(code, line)] == starts
    assert lines.variables_at(code, line) == variables
