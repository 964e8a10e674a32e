"""The viewer for readers who use a keyboard or a screen reader, or want no motion."""

from playwright.sync_api import expect

from browser.reader import (
    STACK,
    add_style,
    box,
    crumbs,
    focused,
    press,
    source_of,
    style,
    titles,
    width,
)

AXE = """async (where) => {
    const options = {preload: false, resultTypes: ["violations"], rules: {"target-size": {enabled: true}}};
    const {violations, passes} = await axe.run(where, options);
    return [violations.map(({id, nodes}) => [id, nodes[0].html, nodes[0].failureSummary]), passes.length];
}"""


def test_motion_is_only_for_readers_who_want_it(sink):
    figure = sink.locator("#sink-gradients")
    step = "button => (button.click(), button.closest('figure').getAnimations({subtree: true}).length)"
    assert figure.get_by_role("button", name="Next step").evaluate(step) == 0
    sink.emulate_media(reduced_motion="no-preference")
    assert figure.get_by_role("button", name="Next step").evaluate(step) > 0
    press(figure, "Play the backward pass")
    expect(figure.get_by_role("status")).not_to_contain_text("1 of 6")
    press(figure, "Pause")


def test_the_keyboard_reaches_everything_with_visible_focus(sink):
    figure, keys = sink.locator("#sink-modules"), sink.keyboard

    def after(key):
        keys.press(key)
        assert style(sink.locator(":focus"), "outline-style") == "solid"
        expect(sink.locator(":focus")).to_be_in_viewport()
        return focused(sink).split(",")[0]

    figure.get_by_role("button", name="Find a node").focus()
    tools = [after("ArrowRight") for _ in range(5)]
    assert tools == ["Zoom out", "Zoom in", "Reset zoom", "Download as SVG", "Full screen"]
    assert [after(key) for key in ("Tab", "End", "ArrowUp", "Home", "ArrowDown", "ArrowDown")] == [
        "input",
        "logits",
        "Linear",
        "input",
        "Linear",
        STACK,
    ]
    expect(figure.get_by_role("tooltip")).to_contain_text("Enter opens it")
    natural = width(figure)
    keys.press("+")
    assert width(figure) > natural
    keys.press("0")
    assert width(figure) == natural

    inner = [after("Enter")]
    for _ in titles(figure)[1:]:
        keys.press("ArrowRight")
        inner.append(focused(sink).split(",")[0])
    assert sorted(inner) == titles(figure)
    assert after("Backspace") == STACK
    for key in ("Enter", "Escape", "Escape"):  # the first hides the card
        keys.press(key)
    assert crumbs(figure) == []
    keys.press("Tab")
    expect(figure.locator(":focus")).to_have_count(0)


def test_pictures_have_a_name_and_a_description(sink):
    tree = sink.context.new_cdp_session(sink).send("Accessibility.getFullAXTree")["nodes"]
    told = {
        node["name"]["value"]: (node["role"]["value"], node["description"]["value"])
        for node in tree
        if "description" in node
    }
    assert told["Autograd graph of loss, from w and b through 4 operations"] == (
        "group",
        "Shows MulBackward0, AddBackward0, SubBackward0 and PowBackward0.",
    )
    assert told["The square of a weight, summed"][0] == "group"
    assert "From SubBackward0, 2. To loss" in next(
        told[name][1] for name in told if name.startswith("PowBackward0, ") and "25" in name
    )


def test_axe_finds_nothing(sink, node_module):
    def violations(where):
        found, passed = sink.evaluate(AXE, where)
        assert passed > 3
        return found

    sink.evaluate(node_module("axe-core/axe.min.js").read_text("utf-8"))
    modules = sink.locator("#sink-modules")
    box(modules, "Linear").click()
    press(modules, "Find a node")
    sink.keyboard.type("bias")
    sink.locator("#sink-gradients").get_by_role("slider").fill("2")
    box(sink.locator("#sink-gradients"), "MulBackward0").focus()
    assert violations(".gradviz, .gradviz-row, .gradviz-error") == []

    sink.evaluate("document.body.dataset.theme = 'dark'")
    add_style(sink, "div.body { background: var(--gradviz-background) }")
    assert violations(".gradviz-bar, .gradviz-player, .gradviz-card, .gradviz-notes, .gradviz-error") == []

    # axe needs scripts, so for the page without ours the element gets a name that nothing defines.
    still = source_of(sink.url).replace("gradviz-viewer", "div")
    sink.evaluate("document.body.dataset.theme = 'light'")
    sink.evaluate("html => document.body.innerHTML = html", still.partition("<body>")[2])
    assert violations(".gradviz") == []
