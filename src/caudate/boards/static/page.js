// The page around a board. The server holds the game: every action goes there, and its answer is drawn.

import * as backgammon from "./backgammon.js";
import { connectDialogs } from "./dialogs.js";
import { $, html } from "./draw.js";
import * as go from "./go.js";
import { drawChances, drawHints, drawHistory } from "./panels.js";
import { request, tell } from "./requests.js";
import * as ticTacToe from "./tic-tac-toe.js";
import { drawTrace } from "./trace.js";

const BOARDS = { backgammon, go, "tic-tac-toe": ticTacToe };
const PAUSE = 700; // Milliseconds in which to see the opponent's dice before it moves.
const OPPONENTS = { network: "The network", random: "The random player", minimax: "Minimax" };
let view, board, timer;
let hintsShown = false, byKeyboard = false, pending = 0, queue = Promise.resolve();

// Actions wait their turn, so none is lost while a reply is on its way. Resolves to a refusal, if there is one.
function act(action, details = {}) {
  const send = () => (action ? request(`game/${action}?stamp=${view.stamp}`, details) : request("game"));
  document.body.ariaBusy = ++pending > 0;
  clearTimeout(timer);
  queue = queue.then(send).then(show).catch(({ message }) => (tell(message), message)).finally(() => {
    document.body.ariaBusy = --pending > 0;
    if (action === "reply" && !$("problem").hidden) timer = setTimeout(goOn, 4 * PAUSE);
    else goOn();
  });
  return queue;
}

// A move is meant for the position that is shown, so it cannot wait behind another action.
const play = (action, details) => pending || act(action, details);

function show(answer) {
  view = answer;
  board ??= BOARDS[view.game].createBoard($("board"), play);
  tell(view.stale ? "The game had moved on in another window; this is where it stands" : view.warning);
  draw();
}

// What the page asks for by itself.
function goOn() {
  clearTimeout(timer);
  if (pending || !view || $("settings").open) return;
  if (view.turn === "theirs") timer = setTimeout(() => act("reply"), board.pause ?? PAUSE);
  if (view.turn === "yours" && hintsShown && !view.moves.length) fetchHints();
}

// Hints that take a search come by themselves, so that one can move without waiting for them.
async function fetchHints() {
  const { stamp, moves } = await request("hints").catch(({ message }) => (tell(message), {}));
  if (stamp !== view.stamp) return;
  view.moves = moves;
  draw();
}

function draw() {
  const { network, seed } = view.settings;
  document.title = `${view.game} · caudate`;
  Object.assign(document.body.dataset, { game: view.game, turn: view.turn, stamp: view.stamp });
  $("game").textContent = view.game;
  $("about").textContent = `network: ${network} · ${board.effort(view)} · seed: ${seed}`;
  $("position").textContent = view.position;
  $("score").replaceChildren(...board.score(view));
  $("undo").disabled = !view.canUndo;
  $("redo").disabled = !view.canRedo;
  $("hint").ariaPressed = hintsShown;
  $("hints").hidden = !hintsShown;
  $("analyse").hidden = $("resign").hidden = view.game !== "backgammon";
  $("resign").disabled = !Object.keys(view.board.resignations ?? {}).length;
  $("unfinished").hidden ||= view.canUndo;
  Object.assign($("save"), { hidden: !view.suffix, textContent: `Save ${view.suffix}` });
  [$("status").textContent, $("advice").textContent] = board.prompt(view, OPPONENTS[view.settings.opponent]);
  $("actions").replaceChildren(...actionButtons());
  board.draw(view, hintsShown);
  drawChances(view.chances);
  drawHints(view, board, (move) => play("move", { move }));
  drawHistory(view, board);
  drawTrace(view, board);
  if (byKeyboard && view.turn !== "theirs") keepFocus();
}

function actionButtons() {
  const again = html("button", { id: "again", class: "primary", onclick: () => play("new", { ...view.settings, seed: null }) }, "Play again");
  const button = (move, index) => html("button",
    { "data-move": move, class: index || !board.leads(view) ? "" : "primary", onclick: () => play("move", { move }) }, board.label(move));
  return [...(view.buttons ?? []).map(button), ...(view.finished ? [again] : [])];
}

// Drawing replaces the elements, so the focus goes to what can be played next.
function keepFocus() {
  const focused = document.activeElement;
  if (focused !== document.body && !focused.disabled && !focused.closest("[hidden], dialog:not([open])")) return;
  ($("actions").querySelector(".primary") ?? $("board").querySelector("[tabindex='0']") ?? $("actions").firstChild)?.focus({ preventScroll: true });
}

$("undo").onclick = () => act("undo");
$("redo").onclick = () => act("redo");
$("hint").onclick = () => {
  hintsShown = !hintsShown;
  draw();
  goOn();
};
addEventListener("pointerdown", () => (byKeyboard = false), true);
addEventListener("keydown", () => (byKeyboard = true), true);
onkeydown = ({ key, ctrlKey, metaKey, altKey }) => {
  if (ctrlKey || metaKey || altKey || document.querySelector("dialog[open]")) return;
  ({ u: $("undo"), r: $("redo"), h: $("hint"), o: $("owners") })[key.toLowerCase()]?.click();
};
onresize = () => board && drawTrace(view, board);
$("settings").onclose = goOn;
act().then((refusal) => refusal || connectDialogs(() => view, act));
