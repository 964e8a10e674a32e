// Playing the backward pass, turn by turn.

import { iconButton, make, mark, relabel } from "./controls.js";
import { gradientsIn, SEED, scheduleOf } from "./schedule.js";
import { headerHeight, pan, reveal } from "./scrolling.js";
import { sentencesOf, startSentence, startsOf } from "./sentences.js";

/** @import { Stage } from "./stage.js" */

const TURN_MS = 900;
const IDLE = -1;

/** @type {(stage: Stage, lightRows: (rows: number[]) => void) => void} */
export function addPlayer(stage, lightRows) {
  let picture = stage.picture;
  /** @type {Map<Element, number>} */
  let times = new Map();
  /** @type {number[]} */
  let turns = [];
  let at = IDLE;
  /** @type {number | undefined} the turn that the reader chose, which an opened box may lack */
  let chosen;
  let timer = 0;
  /** @type {Element | undefined} */
  let running;

  const previous = iconButton("previous", "Previous step", () =>
    stopAt(at === IDLE ? turns.length - 1 : at - 1),
  );
  const play = iconButton("play", "", () => (timer ? pause() : start()));
  const next = iconButton("next", "Next step", () => stopAt(at + 1));
  const stop = iconButton("close", "Show all gradients", () => {
    pause();
    choose(IDLE);
  });
  const slider = make("input", "slider", { type: "range", "aria-label": "Step of the backward pass" });
  const status = make("div", "status", { role: "status" });
  const controls = make("div", "controls", {}, previous, play, next, slider, stop);
  const player = make("div", "player", { role: "group", "aria-label": "Backward pass" }, controls, status);

  /** @param {number} position */
  function go(position) {
    at = position;
    const now = at === IDLE ? Infinity : turns[at];
    const isOver = at === IDLE || at === turns.length - 1;
    for (const { element } of [...picture.boxes, ...picture.edges]) {
      const time = times.get(element);
      mark(element, "running", time === now);
      mark(element, "waiting", time !== undefined && time > now);
      for (const text of gradientsIn(element)) mark(text, "unknown", !isOver && (time ?? Infinity) > now);
    }
    const boxes = at ? picture.stops.filter((box) => box.turn === now) : startsOf(picture);
    const [first = "Backward pass", ...rest] = at ? boxes.flatMap(sentencesOf) : [startSentence(boxes)];
    const said = [at > 0 ? `${at} of ${turns.length - 1}: ${first}` : first, ...rest];
    status.replaceChildren(...said.flatMap((text) => [make("span", "sentence", {}, text), " "]).slice(0, -1));
    slider.ariaValueText = status.textContent;
    slider.value = `${Math.max(at, 0)}`;
    // Not `disabled`, which would drop the focus.
    previous.ariaDisabled = `${!at}`;
    next.ariaDisabled = `${at === turns.length - 1}`;
    stop.ariaDisabled = `${at === IDLE}`;
    mark(player, "active", at !== IDLE);
    lightRows(boxes.flatMap((box) => box.rows));
    return boxes.at(0);
  }

  /**
   * Goes there, and brings its box into view. The buttons stay under the pointer.
   * @param {number} position
   */
  function choose(position) {
    const isPointed = controls.matches(":hover");
    const { top, bottom } = controls.getBoundingClientRect();
    const keep = () => {
      player.style.translate = "";
      if (isPointed) player.style.translate = `0 ${top - controls.getBoundingClientRect().top}px`;
    };
    // A reader who has scrolled away from a playing picture is not pulled back.
    const last = running?.getBoundingClientRect();
    const follows = !timer || (!!last && last.bottom > 0 && last.top < innerHeight);
    chosen = turns[position];
    const current = go(position);
    running = current?.element;
    mark(player, "low", !!running && bottom + status.offsetHeight + 8 > innerHeight);
    // Those that get its gradients too, as far as there is room.
    for (const { tail } of current?.into ?? []) reveal(stage, tail.element, follows);
    if (running) reveal(stage, running, follows);
    keep();
    if (!running || !follows) return;
    const [box, own] = [running, player].map((element) => element.getBoundingClientRect());
    const covered = box.top < own.bottom ? box.bottom + 8 - own.top : 0;
    if (covered > 0 && box.top - covered > headerHeight(stage)) pan(stage, 0, covered);
    keep();
  }

  /** @param {number} position */
  function stopAt(position) {
    pause();
    choose(Math.max(0, Math.min(position, turns.length - 1)));
  }

  function start() {
    choose(at === turns.length - 1 ? 0 : at + 1);
    if (at === turns.length - 1) return;
    relabel(play, "pause", "Pause");
    timer = setInterval(() => {
      choose(at + 1);
      if (at === turns.length - 1 || !player.isConnected) pause();
    }, TURN_MS);
  }

  function pause() {
    clearInterval(timer);
    timer = 0;
    relabel(play, "play", "Play the backward pass");
  }

  slider.addEventListener("input", () => stopAt(slider.valueAsNumber));
  player.addEventListener("pointerleave", () => (player.style.translate = ""));
  stage.onShow(() => {
    pause();
    player.style.translate = "";
    if (at !== IDLE) go(IDLE); // the picture that is left may be shown again
    picture = stage.picture;
    turns = [SEED, ...new Set(picture.boxes.flatMap((box) => box.turn ?? []))].sort((a, b) => a - b);
    if (turns.length === 1) return player.remove();
    times = scheduleOf(picture);
    slider.max = `${turns.length - 1}`;
    stage.view.after(player);
    const now = chosen;
    go(now === undefined ? IDLE : turns.filter((time) => time <= now).length - 1);
  });
}
