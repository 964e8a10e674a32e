"""The bounds on what a page gains, and that making the assets small changes nothing in them."""

import json
import runpy
import subprocess

from rcssmin import cssmin

from gradviz_core.picture.assets import SCRIPT, STATIC
from sites import DEADLINE, REPOSITORY

WEIGHT = runpy.run_path(str(REPOSITORY / "benchmarks/weight.py"))


def test_the_assets_are_under_25_kb_gzipped():
    assert WEIGHT["gzipped_assets"]() < 25_000


def test_small_graphs_are_under_400_bytes_a_node_and_bert_under_150_kb(tmp_path):
    weights = WEIGHT["figure_weights"](tmp_path)
    size, _, inner_pictures = weights.pop("bert")
    assert size < 150_000
    assert inner_pictures > 5
    assert max(size / boxes for size, boxes, _ in weights.values()) < 400


def test_the_joined_script_parses_as_its_sources_do(node_module, program):
    compare = """
        const acorn = require(process.argv[1]), [joined, ...sources] = JSON.parse(fs.readFileSync(0));
        const parse = (code) => acorn.parse(code, {ecmaVersion: "latest", sourceType: "module"}).body;
        const placeless = (key, value) => key === "start" || key === "end" ? 0 : value;
        const shape = (nodes) => nodes.filter((node) => node.type !== "ImportDeclaration")
            .map((node) => JSON.stringify(node.declaration ?? node, placeless));
        console.log(JSON.stringify([shape(parse(joined)[1].body), shape(sources.flatMap(parse))]));
    """
    texts = [SCRIPT.read_text(), *(path.read_text("utf-8") for path in STATIC.glob("script/*.js"))]
    command = [program("node"), "--input-type=commonjs", "-e", compare, node_module("acorn/dist/acorn.js")]
    done = subprocess.run(command, input=json.dumps(texts).encode(), capture_output=True, timeout=DEADLINE)
    joined, sources = json.loads(done.stdout)
    assert sorted(joined) == sorted(sources) != []


def test_the_minified_styles_parse_as_their_sources_do(visit):
    rules = """css => {
        const sheet = new CSSStyleSheet();
        sheet.replaceSync(css);
        return [...sheet.cssRules].map(rule => rule.cssText.replace(/, +/g, ","));
    }"""
    page = visit("about:blank")
    css = "".join(path.read_text("utf-8") for path in STATIC.glob("*.css"))
    assert page.evaluate(rules, cssmin(css)) == page.evaluate(rules, css) != []
