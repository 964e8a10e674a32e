import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradviz_core.config.options import OPTIONS, Options
from gradviz_core.config.settings import read_settings
from gradviz_core.errors import GradvizError


@pytest.mark.parametrize(
    ("name", "value", "attribute", "expected"),
    [
        ("show-saved", "", "show_saved", True),
        ("show_saved", " False ", "show_saved", False),
        ("direction", " RIGHT", "direction", "right"),
        ("timeout", "1.5 s", "timeout", 1.5),
        ("depends", "a b.txt, data/*,", "depends", ("a b.txt", "data/*")),
        ("class_", "wide, framed dark", "class_", ("wide", "framed", "dark")),
        ("width", "400", "width", "400px"),
        ("context", "", "context", ""),
        ("context", False, "context", None),
    ],
)
def test_values(name, value, attribute, expected):
    assert (
        getattr(Options(show_saved=not expected, context="x").updated({name: value}), attribute) == expected
    )


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("show-save", "", 'There is no option "show-save". Did you mean "show-saved"?'),
        ("zzz", "", "The options are: output, compare,"),
        ("direction", "TB", 'The option "direction" must be down, up, right or left, not "TB".'),
        ("seed", "-1", "a whole number from 0 to 4294967295"),
        ("timeout", "0", "above 0"),
        ("nofigs", "maybe", "true or false"),
        ("width", '1px" onload="x', "a length"),
        ("caption", "", "must be some text, but it is empty."),
    ],
)
def test_errors(name, value, expected):
    with pytest.raises(GradvizError, match=re.escape(expected)):
        Options().updated({name: value})


@given(
    st.sampled_from(list(OPTIONS)) | st.text(), st.text() | st.none() | st.floats() | st.lists(st.integers())
)
def test_any_value_is_taken_or_refused_by_us(name, value):
    with contextlib.suppress(GradvizError):
        assert hash(Options().updated({name: value})) is not None


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"jobs": 0}, "x_jobs must be a whole number from 1 up, not 0."),
        ({"execute": True}, "x_execute must be auto, always or never"),
        ({"defaults": {"thmee": "classic"}}, 'x_defaults: There is no option "thmee". Did you mean "theme"?'),
        ({"setup": ["import torch"]}, "a string of Python code"),
        ({"path": ["nowhere"]}, "x_path: there is no folder"),
        ({"dot": "no-such-dot"}, 'there is no program "no-such-dot"'),
    ],
)
def test_bad_settings(tmp_path, written, expected):
    with pytest.raises(GradvizError, match=re.escape(expected)):
        read_settings(written, tmp_path, tmp_path, "x_")


def test_the_environment_overrides_execute(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADVIZ_EXECUTE", "Never")
    assert read_settings({"execute": "always"}, tmp_path, tmp_path).execute == "never"
