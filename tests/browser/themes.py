"""The same pages in every theme, built from one cache."""

import json
import re
import textwrap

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
]
_PALETTES = [
    {"scheme": scheme, "toggle": {"icon": "material/brightness-4", "name": f"Leave {scheme}"}}
    for scheme in ("default", "slate")
]
_MATERIAL = {"font": False, "features": ["navigation.instant", "content.code.copy"], "palette": _PALETTES}


def _sink_blocks():
    for options, body in _DIRECTIVE.findall(_KITCHEN_SINK):
        yield "", dict(re.findall(r":([\w-]+): ?(.*)", options)), textwrap.dedent(body).strip()


def _sphinx_site(theme, root, settings):
    site = Site(root)
    lines = [f"gradviz_{name} = {value!r}" for name, value in settings.items()]
    site.configure(
        "\n".join(
            [
                f"html_theme = {theme!r}",
                "html_title = 'Site'",
                "html_use_index = False",
                'html_context = {"default_mode": "light"}',
                *lines,
            ]
        )
    )
    site.write("index.rst", "Home\n====\n\n.. toctree::\n\n   sink\n   odd\n   placed\n")
    site.write("sink.rst", re.sub(r":doc:`(.*?) <.*?>`", r"\1", _KITCHEN_SINK))
    site.write("odd.rst", page_text("sphinx", _ODDITIES))
    site.write("placed.rst", page_text("sphinx", _PLACED))
    return site


def _markdown_site(theme, root, settings, url):
    site = MarkdownSite(root, "zensical" if theme == "zensical" else "mkdocs")
    looks = {
        "material": {"name": "material", **_MATERIAL},
        "zensical": _MATERIAL,
        "mkdocs": {"name": "mkdocs", "highlightjs": False},
    }
    extensions = ["pymdownx.superfences", {"pymdownx.tabbed": {"alternate_style": True}}]
    config = {"theme": looks[theme], "site_url": url, "use_directory_urls": False}
    if theme == "zensical":
        config["markdown_extensions"] = [*extensions, {"mkdocs_gradviz": settings}]
    else:
        config |= {
            "markdown_extensions": extensions * (theme == "material"),
            "plugins": ["search", {"gradviz": settings}],
        }
    site.configure("".join(f"{key}: {json.dumps(value)}\n" for key, value in config.items()))
    blocks = list(_sink_blocks())
    site.write("index.md", "# Home\n\n[To the sink](sink.md)\n")
    site.write("sink.md", page_text("mkdocs", blocks) + "[To the oddities](odd.md)\n")
    hidden = [block for block in blocks if block[1]["name"] in ("sink-gradients", "sink-wide")]
    tab = textwrap.indent(page_text("mkdocs", hidden).partition("\n\n")[2], "    ")
    tabs = f'=== "Shown"\n\n    Words.\n\n=== "Hidden"\n\n{tab}' if theme != "mkdocs" else ""
    site.write("odd.md", page_text("mkdocs", _ODDITIES) + tabs)
    site.write("placed.md", page_text("mkdocs", _PLACED))
    return site


def build_site(theme, folder, cache, url):
    """Into ``folder/theme/out/html``, to be served at ``url``."""
    root, settings = folder / theme / "docs", {"setup": SETUP, "cache_dir": str(cache)}
    site = (
        _sphinx_site(theme, root, settings) if theme in SPHINX else _markdown_site(theme, root, settings, url)
    )
    build = site.build()
    assert build.status == 0, build.warnings
