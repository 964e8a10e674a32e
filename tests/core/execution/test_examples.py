"""A docstring's example was not written for us, so it gets an empty folder and no network."""

import socket
import textwrap

import pytest
import torch

from batches import SETUP
from gradviz_core.blocks.block import Module
from gradviz_core.blocks.examples import example_block
from gradviz_core.config.settings import read_settings
from gradviz_core.errors import Place
from gradviz_core.output.examples import outcome_of
from gradviz_core.pipeline.batch import build

CALL = "f(torch.ones(2))"


def results_of(root, examples, **settings):
    root.mkdir(exist_ok=True)
    (root / "lib.py").write_text("def f(x):\n    return x.sin()")
    settings = read_settings({"setup": SETUP, **settings}, root, root)
    blocks = [
        example_block(
            "lib.f", Module("lib"), "f", [textwrap.indent(code, ">>> ")], Place("lib.py"), "api", settings
        )
        for code in examples
    ]
    return build(blocks, settings, pictures=False).results


def stored(root):
    return "".join(path.read_text() for path in root.glob(".gradviz_cache/runs/*"))


@pytest.mark.parametrize("method", ["auto", "spawn"])
def test_what_an_example_can_reach(tmp_path, method):
    root = tmp_path / "docs"
    root.mkdir()
    (root / "model.pt").write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"__import__('socket').create_connection({server.getsockname()!r})"
        examples = {
            f"torch.save(1, 'model.pt')\n{CALL}": "",
            f"assert not __import__('os').listdir()\n{CALL}": "",
            f"open('model.pt')\n{CALL}": "runs in an empty folder, raised FileNotFoundError",
            f"{connect}\n{CALL}": "tries to use the network",
            f"try:\n    {connect}\n    1 / 0\nexcept RuntimeError: pass\n{CALL}": "",
            f"__import__('os').system('true')\n{CALL}": "tries to start a program",
            f"torch.save(1, {str(root / 'model.pt')!r})\n{CALL}": "tries to write a file",
            f"__import__('shutil').rmtree({str(root)!r})\n{CALL}": "tries to write a file",
            "import tempfile\nwith tempfile.TemporaryDirectory() as a, tempfile.TemporaryFile() as b:\n"
            f"    torch.save(1, a + '/x'), torch.save(1, b), tempfile.NamedTemporaryFile()\n{CALL}": "",
            f"# xdoctest: +SKIP('slow')\nx = 1\n\n{CALL}": 'marked "xdoctest: +SKIP"',
            f"1 / 0  # xdoctest: +SKIP\n{CALL}": "",
            f"# xdoctest: +SKIP\n1 / 0\n# xdoctest: -SKIP\n{CALL}": "",
        }
        outcomes = map(outcome_of, results_of(root, examples, start_method=method))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    for reason, outcome in zip(examples.values(), outcomes, strict=True):
        assert (bool(outcome.no_figure), reason in outcome.remark) == (bool(reason), True), outcome
    assert (root / "model.pt").read_text() == "precious"


def test_no_line_of_an_example_runs_twice(tmp_path):
    code = f"x = 1\n\nopen('log', 'a').write('x')\n\n1 / 0\n\nassert open('log').read() == 'x'\n{CALL}"
    assert outcome_of(results_of(tmp_path / "docs", [code])[0]).no_figure == ""


def test_a_failure_that_may_pass_is_not_kept(tmp_path, tmp_path_factory, monkeypatch, request):
    server = socket.create_server(("127.0.0.1", 0))
    request.addfinalizer(server.close)
    root, hub = tmp_path / "docs", tmp_path_factory.mktemp("elsewhere") / ".hub"
    monkeypatch.setenv("TORCH_HOME", str(hub))
    examples = [
        f"f(torch.hub.load_state_dict_from_url('http://127.0.0.1:{server.getsockname()[1]}/w.pt'))",
        f"raise OSError(28, 'No space')\n{CALL}",
        f"raise KeyError('FAKE-SECRET')\n{CALL}",
    ]
    assert [outcome_of(result).no_figure for result in results_of(root, examples)] == ["failed"] * 3
    again = results_of(root, examples)
    assert [result.ran_because[:18] for result in again] == ["", "its example failed", ""]
    assert "FAKE-SECRET" in outcome_of(again[2]).remark
    assert [text for text in ("FAKE-SECRET", "/.hub") if text in stored(root)] == []
    assert [result.problem for result in results_of(root, examples, execute="never")] == [None] * 3
    torch.save(torch.ones(2), hub / "hub/checkpoints/w.pt")
    assert outcome_of(results_of(root, examples[:1])[0]).no_figure == ""
