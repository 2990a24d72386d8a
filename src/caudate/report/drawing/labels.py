"""Labels that fit their place and differ from each other, and legends that fit their figure."""

import re
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from caudate.report.drawing.plot import pages

MOST_NAMED = 24
CHARACTER = 0.078
"""The width in inches of a character of ordinary text, in the widest font that may be used."""
LINE = 0.16
"""The height in inches of a line of it."""
_WORD = re.compile(r".+?(?:\s+|(?<=\w\w)[_+,/]\s*|(?<=[^\W\d]{2})-(?=\w)|(?<=\w\w)(?=[\[(])|$)")
"""With what joins it to the next, as in delta+lapse, head_entry or alpha[drug]."""


def shortened(label: object, most: int = 24) -> str:
    """A label that stands alone, on one line and cut to `most` characters."""
    text = " ".join(str(label).split())
    return text if len(text) <= most else text[: most - 1] + "…"


def distinct(labels: Iterable[object], most: int = 24) -> list[str]:
    """Labels that stand together, of about `most` characters. What is cut is what does not tell them apart."""
    texts = [" ".join(str(label).split()) for label in labels]
    short = [shortened(text, most) for text in texts]
    counts, seen = Counter(short), Counter[str]()
    for index, text in enumerate(texts):
        if counts[shortened(text, most)] > 1 and len(text) > most:
            shared = max((_shared_length(text, other) for other in texts if other != text), default=0)
            head = most // 3
            tail = min(max(shared - (most - head) // 2, head), len(text) - (most - head - 1))
            short[index] = f"{text[:head]}…{shortened(text[tail:], most - head - 1)}"
        seen[short[index]] += 1
        short[index] += f" ({seen[short[index]]})" * (seen[short[index]] > 1)
    return short


def _shared_length(text: str, other: str) -> int:
    return next((k for k, (one, two) in enumerate(zip(text, other, strict=False)) if one != two), len(other))


def wrapped(labels: Iterable[object], inches: float, lines: int = 3) -> list[str]:
    """Distinct labels, each broken into about so many lines of that width."""
    width = max(int(inches / CHARACTER), 6)
    return [_broken(label, width) for label in distinct(labels, lines * width - 4 * (lines - 1))]


def _broken(text: str, width: int) -> str:
    """Lines end between words. A word is divided, with a hyphen, only if it is longer than a line."""
    lines = [""]
    for word in _WORD.findall(text):
        if len(lines[-1] + word.rstrip()) <= width:
            lines[-1] += word
        elif len(word.rstrip()) <= width:
            lines.append(word)
        else:
            *parts, last = textwrap.wrap(word, width - 1, break_on_hyphens=False)
            lines += [*(f"{part}-" for part in parts), last + " " * word.endswith(" ")]
    return "\n".join(line.rstrip() for line in lines if line)


def rows_height(labels: Collection[str]) -> float:
    """The inches that evenly spaced rows with these labels need."""
    return len(labels) * (0.1 + LINE * max(label.count("\n") + 1 for label in labels))


def row_pages(labels: Mapping[Any, str], inches: float = 6.0) -> list[dict[Any, str]]:
    """The labels of rows, by any key, in parts that are at most so tall."""
    most = max(1, int(inches * len(labels) / rows_height(labels.values())))
    return [dict(part) for part in pages(list(labels.items()), most)]


def legend(figure: Figure, handles: Sequence[Any] | None = None, labels: Iterable[object] = ()) -> None:
    """Put a legend above the panels, in as many columns as fit, and make the figure taller by its height.

    Without `handles`, it holds whatever has a label in any panel.
    """
    if handles is None:
        pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
        by_label = {label: handle for each in pairs for handle, label in each}
        handles, labels = list(by_label.values()), list(by_label)
    if not (texts := wrapped(labels, figure.get_figwidth() - 0.6)):
        return
    column = CHARACTER * max(len(line) for text in texts for line in text.splitlines() or [""]) + 0.45
    n_rows = -(-len(texts) // max(1, int(figure.get_figwidth() / column)))
    figure.legend(handles, texts, loc="outside upper center", ncols=-(-len(texts) // n_rows), columnspacing=1.2)
    n_breaks = sum(text.count("\n") for text in texts)
    figure.set_figheight(figure.get_figheight() + 0.1 + 1.2 * LINE * n_rows + LINE * n_breaks)


def name_ticks(axis: Any, names: Sequence[str], label: str) -> None:
    """Label an axis with the names if they are few, and otherwise with their numbers, from 0."""
    if len(names) > MOST_NAMED:
        axis.set_major_locator(MaxNLocator(6, integer=True))
        axis.set_label_text(f"{label} number")
        return
    labels, figure = distinct(names), axis.axes.figure
    room = figure.get_figwidth() * axis.axes.get_position().width * 0.8
    needed = CHARACTER * (max(map(len, labels)) + 1)
    is_crowded = axis.axis_name == "x" and len(labels) * needed > room
    axis.set_ticks(range(len(labels)), labels, **({"rotation": 90} if is_crowded else {}))
    axis.set_label_text(label)
    figure.set_figheight(figure.get_figheight() + (needed - LINE) * is_crowded)
