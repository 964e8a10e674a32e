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
  /** @type {number | undefined} how far down the window the controls stay while we scroll the page */
  let heldAt;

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

  function keepStill() {
    player.style.translate = "";
    if (heldAt !== undefined) player.style.translate = `0 ${heldAt - controls.getBoundingClientRect().top}px`;
    document[heldAt === undefined ? "removeEventListener" : "addEventListener"]("scroll", onScroll, true);
  }

  function release() {
    heldAt = undefined;
    keepStill();
  }

  // Our own scrolling leaves the controls where they are, so this is the reader's.
  function onScroll() {
    if (Math.abs(controls.getBoundingClientRect().top - (heldAt ?? 0)) > 1) release();
  }

  /**
   * Goes there, and brings its box into view. The controls keep their place in the window, for the next tap.
   * @param {number} position
   */
  function choose(position) {
    const { top, height } = controls.getBoundingClientRect();
    // A reader who has scrolled away from a playing picture is not pulled back.
    const last = running?.getBoundingClientRect();
    const follows = !timer || (!!last && last.bottom > 0 && last.top < innerHeight);
    const place = Math.max(headerHeight(stage), Math.min(top, innerHeight - height));
    heldAt = follows && position !== IDLE && !stage.isFull ? place : undefined;
    chosen = turns[position];
    const current = go(position);
    running = current?.element;
    // In full screen the picture gives up the sentence's room, and should not grow and shrink at each turn.
    if (stage.isFull) status.style.minHeight = `${status.offsetHeight}px`;
    mark(player, "low", !!running && place + height + status.offsetHeight + 8 > innerHeight);
    // Those that get its gradients too, as far as there is room.
    for (const { tail } of current?.into ?? []) reveal(stage, tail.element, follows);
    if (running) reveal(stage, running, follows);
    keepStill();
    if (running && heldAt !== undefined) uncover(running);
  }

  /**
   * Moves a box from behind the player: up if there is room, and else down.
   * @param {Element} element
   */
  function uncover(element) {
    const [box, own] = [element, player].map((part) => part.getBoundingClientRect());
    const up = box.bottom + 8 - own.top;
    if (box.top > own.bottom || up <= 0) return;
    const hasRoom = box.top - up > headerHeight(stage) + stage.bar.offsetHeight;
    pan(stage, 0, hasRoom || own.bottom + 8 + box.height > innerHeight ? up : box.top - 8 - own.bottom);
    keepStill();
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
  player.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && release());
  stage.figure.addEventListener("gradviz-full", () => {
    release();
    status.style.minHeight = "";
  });
  stage.onShow(() => {
    pause();
    release();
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
