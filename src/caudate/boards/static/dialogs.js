// New and earlier games, resigning, saving, and the analysis.

import { $, counted, html, range, signed } from "./draw.js";
import { request, tell } from "./requests.js";

const LONGEST_MATCH = 25;
const OFFERS = { resign: "A single game", "resign a gammon": "A gammon", "resign a backgammon": "A backgammon" };
const form = $("settings").querySelector("form"), fields = form.elements;

function fillForm({ settings, choices, board }) {
  const { limit, length, jacoby, beavers } = board.stakes ?? {};
  const values = { ...settings, seed: null, match: length || null, cube: limit > 1, jacoby, beavers };
  for (const [name, names] of Object.entries(choices)) fields[name].replaceChildren(...names.map((each) => new Option(each, each)));
  for (const field of form.querySelectorAll("[name]")) {
    field.parentElement.hidden = !(field.name in settings);
    field.required = field.name in settings && "required" in field.dataset;
    if (field.type === "checkbox") field.checked = values[field.name];
    else field.value = values[field.name] ?? "";
  }
  limitRules();
}

// An XGID or a Match ID brings its own rules, and a match has no Jacoby rule and no beavers.
const bringsRules = () => fields.position.value.includes(":");
function limitRules() {
  const money = !fields.match.value && fields.cube.checked;
  for (const field of form.querySelectorAll("[data-rule]")) field.disabled = bringsRules() || ("money" in field.dataset && !money);
}

function readForm(settings) {
  function value(field) {
    if (field.disabled) return bringsRules() && fields.position.value === settings.position ? settings[field.name] : null;
    if (field.type === "checkbox") return field.checked;
    return field.value.trim() === "" ? null : "number" in field.dataset ? Number(field.value) : field.value;
  }
  return Object.fromEntries(Object.keys(settings).map((name) => [name, value(fields[name])]));
}

function download({ name, text }) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  html("a", { href, download: name }).click();
}

function findings({ players, mistakes }) {
  const cells = (tag, [name, ...rest]) => html("tr", {}, html(tag, { class: "name" }, name), ...rest.map((each) => html(tag, {}, each)));
  const table = (head, rows) => html("table", {}, html("thead", {}, cells("th", head)), html("tbody", {}, ...rows.map((row) => cells("td", row))));
  const figure = (name, write) => [name, ...players.map(write)];
  const mistake = ({ game, turn, dice, played, best, error }) =>
    [html("span", {}, html("i", {}, dice ?? ""), played, html("small", {}, `better: ${best}`)), game, turn, error.toFixed(3)];
  return [
    table(figure("", ({ name }) => name), [
      figure("PR (0 is perfect)", ({ pr }) => pr?.toFixed(1) ?? "–"),
      figure("Chequer error", ({ chequer_error }) => chequer_error.toFixed(3)),
      figure("Cube error", ({ cube_error }) => cube_error.toFixed(3)),
      figure("Luck", ({ luck }) => signed(luck)),
    ]),
    mistakes.length ? table(["Your worst mistakes", "Game", "Turn", "Lost"], mistakes.map(mistake)) : html("p", {}, "You have made no mistake."),
  ];
}

export async function connectDialogs(currentView, act) {
  // The dialog stays open after a refusal, so that what was typed can be mended.
  async function start(action, details) {
    const refusal = await act(action, details);
    if (refusal && $("settings").open) [tell(""), tell(refusal, $("refusal"))];
    else if (!refusal) [$("settings").close(), ($("unfinished").hidden = true)];
  }
  async function resign(move) {
    if (document.body.ariaBusy === "true") return;
    const refusal = await act("move", { move });
    if (refusal) [tell(""), tell(refusal, $("declined"))];
    else $("resignation").close();
  }
  const stored = () => request("stored").catch(() => []);
  const earlier = ({ name, date, summary, finished }) => html("button", { onclick: () => start("open", { name }) },
    summary, html("small", {}, `${date}${finished ? " · finished" : ""}`));

  fields.match.replaceChildren(new Option("for money", ""), ...range(LONGEST_MATCH).map((each) => new Option(`a match to ${each + 1}`, each + 1)));
  form.oninput = limitRules;
  form.onsubmit = (event) => {
    event.preventDefault();
    start("new", readForm(currentView().settings));
  };
  for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
  $("new").onclick = async () => {
    fillForm(currentView());
    tell("", $("refusal"));
    $("settings").showModal();
    $("stored").replaceChildren(...(await stored()).map(earlier));
    $("earlier").hidden = !$("stored").firstChild;
  };
  $("resign").onclick = () => {
    const offers = Object.entries(currentView().board.resignations).sort(([, a], [, b]) => a - b);
    $("offers").replaceChildren(...offers.map(([move, points]) =>
      html("button", { onclick: () => resign(move) }, OFFERS[move], html("small", {}, counted(points, "point")))));
    tell("", $("declined"));
    $("resignation").showModal();
  };
  $("save").onclick = () => request("file").then((file) => {
    const { suffix, turn } = currentView();
    download(file);
    tell(suffix === ".mat" && turn !== "over" ? "The file holds the finished games; this one goes on here" : "");
  }, ({ message }) => tell(message));
  $("analyse").onclick = async () => {
    $("findings").replaceChildren(html("p", {}, "Analysing…"));
    $("analysis").showModal();
    const parts = await request("analysis").then(findings, ({ message }) => ($("analysis").close(), tell(message), []));
    $("findings").replaceChildren(...parts);
  };

  const [last] = await stored();
  if (!last || last.finished || currentView().canUndo) return;
  $("unfinished").firstChild.replaceChildren("Your last game is unfinished", html("small", {}, `${last.summary} · ${last.date}`));
  $("resume").onclick = () => start("open", { name: last.name });
  $("unfinished").hidden = false;
}
