"""An edit to a docstring runs nothing, unless the run may have read it."""

import pytest

from batches import block, run
from gradviz_core.cache.definitions import find_definition, name_definition
from gradviz_core.cache.migration import former_code_hash
from gradviz_core.cache.outline import outline_of

MODULE = '''\
"""Über {0}."""
import torch

N = 2
"""{0}"""

def copy(): pass

class Net:
    @staticmethod
    def build():
        r"""
        {0}
        """  # noqa
        return torch.ones(N, requires_grad=True)
        # The end.

copy.__doc__ = Net.__doc__
'''
BEFORE, AFTER = MODULE.format("Old"), MODULE.format("New,\n\n        and longer")


def code_of(text):
    outline = outline_of(text)
    return outline and outline.digest(["Net.build"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("N = 2", "N = 3"),
        ('"""Old"""', 'f"""Old"""'),
        ('"""Old"""', '"""Old"""; N = 3'),
        ('"""Old"""', '"""Old"""\nN = 3\n"""Old"""'),
        ('"""Old"""', r'"""\xi"""'),
        ("copy(): pass", 'copy(): "Text"'),
    ],
)
def test_what_is_more_than_a_docstring(old, new):
    assert code_of(BEFORE) == code_of(AFTER) != code_of(BEFORE.replace(old, new))


def test_the_hash_is_stored_in_users_caches_and_must_not_change():
    assert former_code_hash(BEFORE) == "4b6a1b20f384832c0977dfb374fda412"
    assert code_of(BEFORE) == "bc1b25bfc40a3965b5ce1fd7707347f9"


def test_a_doubtful_escape_gives_no_warning(recwarn):
    assert code_of(r'"\d"') == code_of('"d"')
    assert not recwarn


def test_twins_that_differ_in_their_docstrings_cannot_be_told_apart():
    old, new = 'def f():\n    "Old"\n', 'def f():\n    "New"\n'
    assert find_definition(name_definition(old), [new, "def f():\n    return 1\n"]) == new
    assert find_definition(name_definition(old), [new, old]) is None


LEAF = "torch.ones({}, requires_grad=True)"
ADDING = """
import net
def f():
    "Text"
f.__doc__ += net.__doc__.replace("a", "b")
if f.__doc__ is not None:
    f.__doc__ = f"{f.__doc__} and {net.Net.__doc__ or ''}"
"""
SPARED = {
    "import": {"body": "import net\nnet.Net.build()"},
    "function": {"source": "net:Net.build", "include_source": True},
    "beside a script": {"body": "import net, script\nnet.Net.build()"},
    "beside code that adds to one": {"body": "import net, adding\nnet.Net.build()"},
    "beside a reader that is not called": {"body": "import net, helper\nnet.Net.build()"},
    "file": {"source": "net.py:Net.build", "include_source": True},
    "a library's traceback": {
        "body": "import net, traceback\nfrom concurrent.futures import ThreadPoolExecutor as Pool\n"
        "Pool().submit(traceback.extract_stack, net.frame).result()\nnet.Net.build()"
    },
}
READERS = {
    "attribute": {"body": "import net\n" + LEAF.format("len(net.__doc__)")},
    "output": {"body": "import net", "output": LEAF.format("len(net.__doc__)")},
    "helper": {"body": "import net, helper\n" + LEAF.format("helper.size(net)")},
    "its own": {"body": "import own\n" + LEAF.format("own.size")},
    "as a file": {"body": "import net\n" + LEAF.format("len(open(net.__file__).read())")},
}


def test_builds(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "net.py").write_text(text + "import sys\nframe = sys._getframe()\n", encoding)
        (tmp_path / "own.py").write_text(text + "size = len(__doc__)\n", "utf-8")

    def build(cases, **settings):
        blocks = [block(tmp_path, nofigs=True, **case) for case in cases.values()]
        return dict(zip(cases, run(tmp_path, blocks, **settings).results, strict=True))

    (tmp_path / "script.py").write_text('"Usage"\nhelp_text = __doc__')
    (tmp_path / "helper.py").write_text("import inspect\ndef size(m):\n    return len(inspect.getdoc(m))")
    (tmp_path / "adding.py").write_text(ADDING)
    write(BEFORE)
    before = build(SPARED | READERS)
    write(AFTER)
    frozen = build(SPARED | READERS, execute="never")
    assert [name for name, result in frozen.items() if result.problem] == list(READERS)
    after = build(SPARED | READERS)
    assert [name for name, result in after.items() if result.ran_because] == list(READERS)
    assert [name for name in after if after[name].graph != before[name].graph] == list(READERS)
    shown = before["function"].source.replace("Old", "New,\n\n    and longer")
    assert frozen["function"].source == after["function"].source == shown != before["function"].source

    for text, encoding in [(AFTER.replace("N = 2", "N = 3"), "utf-8"), (AFTER, "utf-16")]:
        write(text, encoding)
        imported = {name: case for name, case in SPARED.items() if name != "file"}
        assert all("net.py changed" in r.problem.message for r in build(imported, execute="never").values())
