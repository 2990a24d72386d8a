"""The rules of Go: area scoring, no suicide and positional superko.

A state is a header and five planes of 16-bit words, and then a log of 64-bit entries, one for each move. A plane has a
cell for each point, row by row from the top, with a border of `EDGE` around them. An action is a point's number, or
size² for a pass. The size is in the state, so one compiled form serves all boards.
"""

import math

import numpy as np

from caudate.core.compile import kernel, rule
from caudate.games.kernels import UNFINISHED

MIN_SIZE, MAX_SIZE = 5, 19
MAX_KOMI = MAX_SIZE**2
BLACK, WHITE, EDGE = 1, -1, 2
# The header. KOMI and LEAD, which is Black's at the last count, are in half points. RESIGNED is the
# colour that gave up, or 0, and FORFEITED says whether an illegal move made it.
SIZE, KOMI, TURN, PASSES, MOVES, LEAD, RESIGNED, FORFEITED = range(8)
_HEADER = 8
# The planes. A chain is named after one of its cells, at which its LIBERTIES are kept.
COLOUR, CHAIN, LIBERTIES, FLAGS, OWNER, _LOG = range(6)
_USED, _LEGAL, _CAPTURES = 1, 2, 4
# An entry of the log has the action in its low bits, then whether White took it, and then the board's hash.
_BY_WHITE, _HASH_SHIFT = 512, 10
_KEYS = np.random.PCG64(0).random_raw((3, (MAX_SIZE + 2) ** 2)).view(np.int64) >> _HASH_SHIFT  # Zobrist (1970)
MOVES_PER_POINT = 4
"""A game is counted as it stands after this many moves for each point of the board."""
PLANES, KOMI_PLANE = 16, 15
_MARGIN_SHARE = 0.25


@rule
def plane(size: int, number: int) -> int:
    """The word at which a plane starts."""
    return _HEADER + number * (((size + 2) * (size + 1) + 4) // 4 * 4)


@rule
def cell_of(size: int, action: int) -> int:
    return action + action // size + size + 2


def empty_board(size: int, komi: float) -> np.ndarray:
    words = np.zeros(plane(size, _LOG) + 4 * MOVES_PER_POINT * size**2, np.int16)
    words[[SIZE, KOMI, TURN]] = size, round(2 * komi), BLACK
    words[plane(size, COLOUR) : plane(size, CHAIN)] = EDGE
    cells = cell_of(size, np.arange(size**2))  # type: ignore[arg-type]
    words[plane(size, COLOUR) + cells], words[plane(size, FLAGS) + cells] = 0, _LEGAL
    return words.view(np.int8)


def header(state: np.ndarray) -> np.ndarray:
    return state.view(np.int16)[..., :_HEADER]


def points(state: np.ndarray, number: int) -> np.ndarray:
    """One plane, without its border, by action."""
    size = int(header(state)[SIZE])
    return state.view(np.int16)[plane(size, number) + cell_of(size, np.arange(size**2))]  # type: ignore[arg-type]


def take_off(state: np.ndarray, actions: np.ndarray) -> None:
    """Remove whole chains, in place, to count the board without them."""
    size = int(header(state)[SIZE])
    for number in (COLOUR, CHAIN):
        state.view(np.int16)[plane(size, number) + cell_of(size, actions)] = 0  # type: ignore[arg-type]


def history(state: np.ndarray) -> list[tuple[int, int]]:
    """The colour and action of every move so far, handicap stones included."""
    size, moves = header(state)[[SIZE, MOVES]].tolist()
    log = state.view(np.int64)[plane(size, _LOG) // 4 :][:moves]
    return [(WHITE if entry & _BY_WHITE else BLACK, entry % _BY_WHITE) for entry in log.tolist()]


@rule
def _entry(state: np.ndarray, back: int) -> int:
    """The log's entry of so many moves ago. Before the first move there are only passes on an empty board."""
    words = state.view(np.int16)
    size, moves = int(words[SIZE]), int(words[MOVES])
    if back > moves:
        return size * size
    return state.view(np.int64)[plane(size, _LOG) // 4 + (moves - back) % (MOVES_PER_POINT * size * size)]


@rule(inline=False)
def play(state: np.ndarray, action: int) -> None:
    """Take a legal action, in place."""
    words = state.view(np.int16)
    size, colour, moves = int(words[SIZE]), int(words[TURN]), int(words[MOVES])
    colours, chains = words[plane(size, COLOUR) :], words[plane(size, CHAIN) : plane(size, LIBERTIES)]
    board = _entry(state, 1) >> _HASH_SHIFT
    if action == size * size:
        words[PASSES] += 1
    else:
        cell = cell_of(size, action)
        board, words[PASSES] = _hash_after(state, cell), 0
        colours[cell], chains[cell] = colour, cell
        words[plane(size, FLAGS) + cell] |= _USED
        for beside in (cell - 1, cell + 1, cell - size - 1, cell + size + 1):
            chain = chains[beside]
            if colours[beside] == colour:
                for other in range(len(chains)):
                    chains[other] = cell if chains[other] == chain else chains[other]
            elif colours[beside] == -colour and words[plane(size, LIBERTIES) + chain] == 1:
                for other in range(len(chains)):
                    if chains[other] == chain:
                        colours[other], chains[other] = 0, 0
    longest = MOVES_PER_POINT * size * size
    entry = board << _HASH_SHIFT | (_BY_WHITE if colour == WHITE else 0) | action
    state.view(np.int64)[plane(size, _LOG) // 4 + moves % longest] = entry
    words[MOVES] += 1
    give_turn(state, -colour)
    if words[PASSES] >= 2 or words[MOVES] >= longest:
        count_area(state)


@rule(inline=False)
def _hash_after(state: np.ndarray, cell: int) -> int:
    words = state.view(np.int16)
    size, colour = int(words[SIZE]), int(words[TURN])
    colours, chains = words[plane(size, COLOUR) :], words[plane(size, CHAIN) : plane(size, LIBERTIES)]
    board = _entry(state, 1) >> _HASH_SHIFT ^ _KEYS[1 + colour, cell]
    first, second, third = 0, 0, 0
    for beside in (cell - 1, cell + 1, cell - size - 1, cell + size + 1):
        chain = int(chains[beside])
        captured = colours[beside] == -colour and words[plane(size, LIBERTIES) + chain] == 1
        if captured and chain != first and chain != second and chain != third:
            first, second, third = chain, first, second
            for other in range(len(chains)):
                if chains[other] == chain:
                    board ^= _KEYS[1 - colour, other]
    return board


@rule(inline=False)
def give_turn(state: np.ndarray, colour: int) -> None:
    """Make it this colour's turn: count the chains' liberties, and mark the points where it may play."""
    words = state.view(np.int16)
    size, words[TURN] = int(words[SIZE]), colour
    colours, chains, flags = words[plane(size, COLOUR) :], words[plane(size, CHAIN) :], words[plane(size, FLAGS) :]
    liberties, width = words[plane(size, LIBERTIES) : plane(size, FLAGS)], size + 1
    for cell in range(len(liberties)):
        liberties[cell] = 0
    for cell in range(width + 1, width * width):
        if colours[cell] == 0:
            left, right, up, down = chains[cell - 1], chains[cell + 1], chains[cell - width], chains[cell + width]
            liberties[left] += 1
            liberties[right] += right != left
            liberties[up] += (up != left) & (up != right)
            liberties[down] += (down != left) & (down != right) & (down != up)
    log = state.view(np.int64)[plane(size, _LOG) // 4 :][: words[MOVES]]
    for cell in range(width + 1, width * width):
        flags[cell] &= _USED
        if colours[cell] != 0:
            continue
        breathes, captures = False, False
        for beside in (cell - 1, cell + 1, cell - width, cell + width):
            atari = liberties[chains[beside]] == 1
            breathes |= (colours[beside] == 0) | ((colours[beside] == colour) & (not atari))
            captures |= (colours[beside] == -colour) & atari
        repeats = 0
        if flags[cell] and (breathes or captures):  # No earlier board has a stone where none was ever played.
            board = _hash_after(state, cell)
            for move in range(len(log)):
                repeats += log[move] >> _HASH_SHIFT == board
        if (breathes or captures) and not repeats:
            flags[cell] |= _LEGAL | _CAPTURES if captures else _LEGAL


@rule(inline=False)
def count_area(state: np.ndarray) -> None:
    """Set OWNER and LEAD. A point is a colour's if it has its stone, or if it is empty and reaches no other colour."""
    words = state.view(np.int16)
    size = int(words[SIZE])
    colours, reached, width = words[plane(size, COLOUR) :], words[plane(size, OWNER) : plane(size, _LOG)], size + 1
    for cell in range(len(reached)):
        reached[cell] = (colours[cell] == BLACK) + 2 * (colours[cell] == WHITE)
    spreading = True
    while spreading:
        spreading = False
        for cell in range(width + 1, width * width):
            if colours[cell] == 0:
                both = reached[cell - 1] | reached[cell + 1] | reached[cell - width] | reached[cell + width]
                spreading |= both != reached[cell]
                reached[cell] = both
    words[LEAD] = -words[KOMI]
    for cell in range(len(reached)):
        reached[cell] = BLACK if reached[cell] == 1 else WHITE if reached[cell] == 2 else 0
        words[LEAD] += 2 * reached[cell]


@rule
def is_legal(state: np.ndarray, action: int) -> bool:
    words = state.view(np.int16)
    size = int(words[SIZE])
    return action == size * size or words[plane(size, FLAGS) + cell_of(size, action)] & _LEGAL != 0


@rule
def legal(state: np.ndarray, allowed: np.ndarray, moves: np.ndarray) -> None:
    for action in range(len(allowed)):
        allowed[action] = is_legal(state, action)


@rule
def apply(state: np.ndarray, action: int, after: np.ndarray, moves: np.ndarray) -> None:
    words, source, target = state.view(np.int16), state.view(np.int64), after.view(np.int64)
    # The unused end of the log is most of a state, and is not copied.
    for index in range(min(plane(int(words[SIZE]), _LOG) // 4 + words[MOVES], len(source))):
        target[index] = source[index]
    play(after, action)


@rule
def successors(state: np.ndarray, roll: int, states: np.ndarray) -> int:
    count = 0
    for action in range(int(state.view(np.int16)[SIZE]) ** 2 + 1):
        if is_legal(state, action):
            for index in range(len(state)):
                states[count, index] = state[index]
            play(states[count], action)
            count += 1
    return count


@rule
def result(state: np.ndarray) -> int:
    words = state.view(np.int16)
    if words[RESIGNED]:
        return -1 if words[RESIGNED] == words[TURN] else 1
    if words[PASSES] < 2 and words[MOVES] < MOVES_PER_POINT * int(words[SIZE]) ** 2:
        return UNFINISHED
    return int(np.sign(words[LEAD] * words[TURN]))


@rule
def final_value(state: np.ndarray) -> float:
    """Mostly the result, and a little the margin, so that a decided game is still played well (Wu 2019)."""
    words = state.view(np.int16)
    margin = math.tanh(words[LEAD] * words[TURN] / (4 * words[SIZE]))
    return (1 - _MARGIN_SHARE) * result(state) + _MARGIN_SHARE * margin


@rule(inline=False)
def encode(state: np.ndarray, inputs: np.ndarray) -> None:
    """For each point in turn, `PLANES` whole numbers as the player to move sees them.

    0: on the board. 1-4: an own stone, and whether its chain has 1, 2 or 3 liberties. 5-8: the same for the opponent.
    9: empty but forbidden. 10: a move here captures. 11-13: the last three moves. 14: a pass would end the game.
    15: the komi, in half points.
    """
    words = state.view(np.int16)
    size, turn = int(words[SIZE]), int(words[TURN])
    colours, chains, flags = words[plane(size, COLOUR) :], words[plane(size, CHAIN) :], words[plane(size, FLAGS) :]
    for index in range(len(inputs)):
        inputs[index] = 0
    passed, komi = words[PASSES] > 0, max(-127, min(-turn * words[KOMI], 127))
    for row in range(size):
        for column in range(size):
            cell, at = (row + 1) * (size + 1) + column + 1, (row * size + column) * PLANES
            inputs[at], inputs[at + 14], inputs[at + KOMI_PLANE] = 1, passed, komi
            if colours[cell] == 0:
                inputs[at + 9], inputs[at + 10] = flags[cell] & _LEGAL == 0, flags[cell] & _CAPTURES != 0
            else:
                at += 1 if colours[cell] == turn else 5
                liberties = int(words[plane(size, LIBERTIES) + chains[cell]])
                inputs[at] = 1
                if liberties <= 3:
                    inputs[at + liberties] = 1
    for back in range(1, 4):
        action = _entry(state, back) & (_BY_WHITE - 1)
        if action < size * size:
            inputs[action * PLANES + 10 + back] = 1


@kernel
def try_move(state: np.ndarray, colour: int, action: int) -> bool:
    """Play for either colour, in place, if that is legal."""
    if colour != state.view(np.int16)[TURN]:
        give_turn(state, colour)
    if not is_legal(state, action):
        return False
    play(state, action)
    return True


@kernel
def recount(state: np.ndarray, colour: int) -> None:
    """Give this colour the turn, and count the board as it stands."""
    give_turn(state, colour)
    count_area(state)


def legal_actions(state: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.append(points(state, FLAGS) & _LEGAL, 1))
