"""A notebook's output in JupyterLab, trusted and not. It is no part of CI, and needs ``jupyterlab``."""

import json
import os
import subprocess
import sys

import nbformat
import pytest
from playwright.sync_api import sync_playwright

from notebooks import executed
from sites import DEADLINE, wait_for


@pytest.fixture(scope="module")
def lab(tmp_path_factory, program):
    """Opens a notebook. All that Jupyter keeps, its list of trusted notebooks too, is in the folder."""
    folder = tmp_path_factory.mktemp("lab")
    homes = {f"JUPYTER_{name}_DIR": str(folder / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    env, notebook = {**os.environ, **homes}, executed(folder)
    for name in ("trusted", "untrusted"):
        notebook.metadata["title"] = name  # trust goes by content
        nbformat.write(notebook, folder / f"{name}.ipynb")
    subprocess.run([sys.executable, "-m", "nbformat.sign", "trusted.ipynb"], cwd=folder, env=env, check=True)
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.news_url=None"]
    flags += [
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *flags], cwd=folder, env=env) as server:
        try:
            wait_for(lambda: any(folder.glob("RUNTIME/jpserver-*-open.html")))
            info = json.loads(next(folder.glob("RUNTIME/jpserver-*.json")).read_text())
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=program("chromium"))

                def open_(name):
                    page = browser.new_page(viewport={"width": 1100, "height": 2000})
                    page.set_default_timeout(DEADLINE * 1000)
                    page.goto(f"{info['url']}doc/tree/{name}.ipynb?reset&token={info['token']}")
                    page.locator(".jp-OutputArea-output .gradviz-still").nth(2).wait_for(state="attached")
                    return page

                yield open_
        finally:
            server.terminate()


def test_a_trusted_notebook_has_the_viewer(lab, tmp_path):
    page = lab("trusted")
    page.locator("gradviz-viewer [role=toolbar]").nth(2).wait_for(state="attached")
    page.screenshot(path=tmp_path / "trusted.png")
    assert page.locator("svg.gradviz-graph:visible").count() == 3
    assert page.locator(".jp-OutputArea-output img:visible").count() == 0


def test_an_untrusted_notebook_has_images_and_no_bare_words(lab, tmp_path):
    page = lab("untrusted")
    # As when the reader has run one cell, whose styles then apply to the whole page.
    page.add_style_tag(content="style~.gradviz-live{display:block!important}")
    page.screenshot(path=tmp_path / "untrusted.png")
    images = page.locator(".jp-OutputArea-output img:visible")
    assert images.evaluate_all("all => all.map(image => image.naturalWidth > 100)") == [True] * 3
    texts = page.locator(".jp-OutputArea-output.jp-RenderedHTML").all_inner_texts()
    assert [text.strip() for text in texts] == ["The values.", "The gradients.", "A small network."]
