// What the page says about a game of backgammon.

import { counted, html, signed } from "./draw.js";

const NAMES = { roll: "no double" };
const LABELS = { roll: "Roll", double: "Double", take: "Take", pass: "Pass", beaver: "Beaver", "no move": "Pass", "next game": "Next game" };

function yourTurn({ board }) {
  const { stakes, dice, offered, paths, yours } = board;
  if (offered) return [`You are doubled to ${2 * stakes.cube}.`, `A pass costs ${counted(stakes.cube, "point")}.`];
  if (!dice.length) return ["Your turn.", `Roll, or double to ${2 * stakes.cube}.`];
  const advice = !paths.length ? "There is no legal move." : yours.at(-1) ? "Enter from the bar." : "Click a chequer, or drag it.";
  return [`You rolled ${dice[0]}–${dice[1]}.`, advice];
}

function result({ board, finished, history }, opponent) {
  const { points, outcome, stakes, score } = board, match = finished && stakes.length;
  const { move } = history.at(-1), played = ["", "A gammon: ", "A backgammon: "][outcome - 1];
  const how = move === "pass" ? "The double is passed: " : move.startsWith("resign") ? `You ${move}: ` : played;
  const what = match ? ` the match ${Math.max(...score)}–${Math.min(...score)}` : "";
  return [points > 0 ? `You win${what}!` : `${opponent} wins${what}.`, `${how}${counted(Math.abs(points), "point")}.`];
}

export const words = {
  name: (move) => NAMES[move] ?? move,
  label: (move) => LABELS[move],
  leads: ({ board }) => !board.offered,
  effort: ({ settings }) => `look-ahead: ${settings.plies}`,
  prompt(view, opponent) {
    if (view.turn === "theirs") return [`${opponent} is thinking…`, view.board.offered ? "You have doubled." : ""];
    return view.turn === "yours" ? yourTurn(view) : result(view, opponent);
  },
  score({ board: { score, stakes } }) {
    const rules = [stakes.length ? `match to ${stakes.length}` : "money", stakes.crawford && "Crawford",
      stakes.jacoby && "Jacoby", stakes.beavers && "beavers", stakes.limit === 1 && "no cube"];
    return [html("small", {}, rules.filter(Boolean).join(" · ")), " you ", html("b", {}, score[0]), " · opponent ", html("b", {}, score[1])];
  },
  verdict({ board: { cube, offered } }) {
    if (!cube || offered) return undefined;
    return `${cube.action} · taken ${signed(cube.equities["double, take"])} · passed +1`;
  },
};
