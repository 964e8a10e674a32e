"""The same pages in every theme, built from one cache."""

import json
import re
import textwrap

from browser.linked_pages import add_linked_pages
from sites import REPOSITORY, MarkdownSite, Site, page_text

SPHINX = ("furo", "pydata_sphinx_theme", "sphinx_rtd_theme", "alabaster")
THEMES = (*SPHINX, "material", "zensical", "mkdocs")
SETUP = "import torch\nfrom torch import nn"
HOSTILE = "</script><!--<script><img src=x onerror=alert(1)>'\"&amp;"

_KITCHEN_SINK = (REPOSITORY / "docs/kitchen-sink.rst").read_text("utf-8")
_DIRECTIVE = re.compile(r"^\.\. autograd-graph::\n((?:   :.*\n)*)\n((?:   .*\n|\n)+)", re.MULTILINE)
_NAMED = f"""\
inner = nn.Sequential()
inner.add_module({HOSTILE!r}, nn.Linear(2, 2))
inner.add_module("last", nn.Linear(2, 2))
model = nn.Sequential(inner, nn.Tanh())
y = model(torch.ones(1, 2))"""
_SESSION = ">>> w = torch.ones(2, requires_grad=True)\n>>> w.shape\ntorch.Size([2])\n>>> y = w.exp()"
_BRANCHES = "a, b = (torch.ones(1, requires_grad=True) for _ in 'ab')\nfirst, second = a.sin(), b.exp()\n"
_ODDITIES = [
    ("", {"name": "hostile", "depth": 1, "show-grads": ""}, _NAMED),
    ("", {"name": "session", "include-source": ""}, _SESSION),
    ("", {"name": "branches", "show-grads": ""}, f"{_BRANCHES}loss = first.cos() * second"),
    ("", {"name": "failed", "detail": "wrong"}, "0"),  # fails without a run, which no build would cache
]
_SHORT = "w = torch.ones(2, requires_grad=True)\ny = w.exp()"
_LONG = f"{_SHORT}.sin().cos().tan().abs()"
_WIDE = {"direction": "right", "detail": "full"}
_PLACED = [
    ("", {"name": "beside", "include-source": "", "caption": "Many words. " * 30}, _SHORT),
    ("", {"name": "above", "include-source": "", **_WIDE}, _LONG),
    ("", {"name": "left", "align": "left", "width": "45%"}, _SHORT),
    ("", {"name": "right", "align": "right", "width": "45%"}, _SHORT),
    ("", {"name": "second", "align": "right", "width": "50%", "include-source": ""}, _LONG),
    ("", {"name": "first", "align": "left", "width": "50%", "show-output": ""}, f"print(1)\n{_SHORT}"),
]
_SITE_CSS = ".gradviz-base rect { stroke-width: 4px }"
_ANNOTATED = "w = torch.ones(2, requires_grad=True)  # (1)!\ny = w.exp()"
_PALETTES = [
    {"scheme": scheme, "toggle": {"icon": "material/brightness-4", "name": f"Leave {scheme}"}}
    for scheme in ("default", "slate")
]
_FEATURES = ["navigation.instant", "content.code.copy", "content.code.annotate"]
_MATERIAL = {"font": False, "features": _FEATURES, "palette": _PALETTES}


def _sink_blocks():
    for options, body in _DIRECTIVE.findall(_KITCHEN_SINK):
        yield "", dict(re.findall(r":([\w-]+): ?(.*)", options)), textwrap.dedent(body).strip()


def _wide_block(host, name):
    return page_text(host, [("", {"name": name, **_WIDE}, _LONG)]).partition("\n\n")[2]


def _placed_rst():
    field, cell = (textwrap.indent(_wide_block("sphinx", name), " " * 7) for name in ("argument", "cell"))
    return (
        f"{page_text('sphinx', _PLACED)}Next\n----\n\nThe prose on ExpBackward0.\n\n"
        f".. py:function:: f(x)\n\n   :param x:\n       Words.\n\n{field}"
        f".. list-table::\n\n   * - Words.\n     -\n{cell}"
    )


def _placed_markdown():
    annotated = page_text("mkdocs", [("", {"name": "annotated", "include-source": ""}, _ANNOTATED)])
    return (
        f"{page_text('mkdocs', _PLACED)}## Next\n\n"
        f"<table><tr><td>Words.</td><td>\n{_wide_block('mkdocs', 'cell').strip()}\n</td></tr></table>\n\n"
        f"{annotated.removeprefix(page_text('mkdocs', []))}1. A weight,\n   on two lines.\n"
    )


def _sphinx_site(theme, root, settings):
    site = Site(root)
    lines = [f"gradviz_{name} = {value!r}" for name, value in settings.items()]
    site.configure(
        "\n".join(
            [
                f"html_theme = {theme!r}",
                "html_title = 'Site'",
                "html_use_index = False",
                "html_static_path, html_css_files = ['static'], ['site.css']",
                'html_context = {"default_mode": "light"}',
                *lines,
            ]
        )
    )
    site.write("index.rst", "Home\n====\n\n.. toctree::\n\n   sink\n   odd\n   placed\n")
    site.write("sink.rst", re.sub(r":doc:`(.*?) <.*?>`", r"\1", _KITCHEN_SINK))
    site.write("odd.rst", page_text("sphinx", _ODDITIES))
    site.write("placed.rst", _placed_rst())
    site.write("static/site.css", _SITE_CSS)
    return site


def _markdown_site(theme, root, settings, url):
    site = MarkdownSite(root, "zensical" if theme == "zensical" else "mkdocs")
    looks = {
        "material": {"name": "material", **_MATERIAL},
        "zensical": _MATERIAL,
        "mkdocs": {"name": "mkdocs", "highlightjs": False},
    }
    extensions = ["attr_list", "pymdownx.superfences", {"pymdownx.tabbed": {"alternate_style": True}}]
    config = {"theme": looks[theme], "site_url": url, "use_directory_urls": False, "extra_css": ["site.css"]}
    if theme == "zensical":
        config["markdown_extensions"] = [*extensions, {"mkdocs_gradviz": settings}]
    else:
        config |= {
            "markdown_extensions": extensions * (theme == "material"),
            "plugins": ["search", {"gradviz": settings}],
        }
    site.configure("".join(f"{key}: {json.dumps(value)}\n" for key, value in config.items()))
    blocks = list(_sink_blocks())
    site.write(
        "index.md", "# Home\n\n[To the sink](sink.md)\n\n[A preview](placed.md#next){ data-preview }\n"
    )
    site.write("sink.md", page_text("mkdocs", blocks) + "[To the oddities](odd.md)\n")
    hidden = [block for block in blocks if block[1]["name"] in ("sink-gradients", "sink-wide")]
    tab = textwrap.indent(page_text("mkdocs", hidden).partition("\n\n")[2], "    ")
    tabs = f'=== "Shown"\n\n    Words.\n\n=== "Hidden"\n\n{tab}' if theme != "mkdocs" else ""
    site.write("odd.md", page_text("mkdocs", _ODDITIES) + tabs)
    site.write("placed.md", _placed_markdown())
    site.write("site.css", _SITE_CSS)
    return site


def build_site(theme, folder, cache, url):
    """Into ``folder/theme/out/html``, to be served at ``url``."""
    root, settings = folder / theme / "docs", {"setup": SETUP, "cache_dir": str(cache)}
    site = (
        _sphinx_site(theme, root, settings) if theme in SPHINX else _markdown_site(theme, root, settings, url)
    )
    add_linked_pages(site, "sphinx" if theme in SPHINX else "mkdocs")
    build = site.build()
    assert build.status == 0, build.warnings
