// Finding a name anywhere in the figure. Typing only marks the matches. Enter opens the way to one.

import { assign, iconButton, make, onKeys } from "./controls.js";
import { elementsOf, markMatches } from "./glow.js";
import { matchesOf, sheetFor } from "./matches.js";
import { reveal } from "./scrolling.js";

/** @import { Match } from "./matches.js" */
/** @import { Stage } from "./stage.js" */

/** @type {(stage: Stage) => HTMLElement} */
export function addFind(stage) {
  const input = make("input", "query", {
    type: "search",
    placeholder: "Find a node",
    "aria-label": "Find a node by name",
    autocapitalize: "off",
    enterkeyhint: "go",
    spellcheck: "false",
  });
  const count = make("span", "count", { role: "status" });
  const arrows = [
    iconButton("previous", "Previous match", () => visit(-1)),
    iconButton("next", "Next match", () => visit(1)),
  ];
  const form = make("div", "find", { hidden: "" }, input, ...arrows, count);
  const button = assign(
    iconButton("find", "Find a node", () => toggle(!!form.hidden)),
    { "aria-expanded": "false" },
  );
  /** @type {Match[]} */
  let matches = [];
  let current = 0;
  let wasVisited = false;

  /** @param {boolean} open */
  function toggle(open) {
    form.hidden = !open;
    button.ariaExpanded = `${open}`;
    if (open) input.select();
    else {
      input.value = "";
      search();
    }
    (open ? input : button).focus({ preventScroll: true });
  }

  function search() {
    if (stage.load(search)) return;
    matches = matchesOf(stage.top, input.value.trim());
    // Of the best ones, the first that needs no way back.
    const isBelow = (/** @type {Match} */ { sheet, rank }) =>
      rank === matches[0].rank && sheet.trail.includes(stage.sheet);
    wasVisited = false;
    choose(Math.max(matches.findIndex(isBelow), 0));
  }

  /** @param {number} index */
  function choose(index) {
    current = (index + matches.length) % matches.length;
    const match = matches.at(current);
    markMatches(stage, matches, match);
    const words = match && `${current + 1} of ${matches.length}: ${match.name}`;
    count.textContent = words
      ? words + (match.isLeftOut ? ", not drawn" : "")
      : input.value.trim() && "No match";
    for (const arrow of arrows) arrow.hidden = matches.length < 2;
    const [element] = elementsOf(stage, match);
    stage.picture.enterAt(stage.picture.boxAt(element));
    if (element) reveal(stage, element);
  }

  /**
   * The way to a match is opened before the next one is taken.
   * @param {number} offset
   */
  function visit(offset) {
    if (!matches.length) return;
    const isShown = sheetFor(matches[current]) === stage.sheet;
    const index = (current + (isShown || wasVisited ? offset : 0) + matches.length) % matches.length;
    stage.go(sheetFor(matches[index]));
    wasVisited = true;
    choose(index);
  }

  /** @param {KeyboardEvent} event */
  function enter({ shiftKey }) {
    visit(shiftKey ? -1 : Number(wasVisited));
    if (matches.length) stage.focus(elementsOf(stage, matches[current])[0] ?? stage.picture.svg);
  }

  /** @param {number} offset */
  function browse(offset) {
    wasVisited = false;
    choose(current + offset);
  }

  input.addEventListener("input", search);
  onKeys(input, { Enter: enter, ArrowDown: () => browse(1), ArrowUp: () => browse(-1) });
  onKeys(form, { Escape: () => toggle(false) });
  onKeys(stage.view, { "/": () => toggle(true) });
  stage.bar.append(form);
  stage.onShow(() => markMatches(stage, matches, matches[current]));
  return button;
}
