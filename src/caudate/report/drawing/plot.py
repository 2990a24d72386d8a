"""A figure with its caption, drawn on demand."""

import base64
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from caudate.parallel.threads import split
from caudate.report.drawing.style import STYLE, WIDTH, finish


@dataclass(frozen=True)
class Plot:
    """`draw` fills an empty figure of `size` inches, and is called with caudate's style in force."""

    name: str
    caption: str
    draw: Callable[[Figure], object]
    size: tuple[float, float] = (WIDTH, 3.0)

    def figure(self, new_figure: Callable[..., Figure] = Figure) -> Figure:
        # A notebook's first figure turns on interactive mode, which leaving the block would turn off again.
        figure = new_figure(figsize=self.size, layout="constrained")
        with mpl.rc_context(STYLE):
            self.draw(figure)
            finish(figure)
        return figure

    def picture(self) -> "Picture":
        """The figure as SVG, whose text the browser draws, so that labels in any script can be read."""
        figure, image = self.figure(), io.BytesIO()
        with mpl.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(image, format="svg", dpi=144, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        return Picture(self.name, self.caption, "image/svg+xml", image.getvalue())


@dataclass(frozen=True)
class Picture:
    """A finished image. A result's `plots` yields one for what Matplotlib does not draw, such as an animation."""

    name: str
    caption: str
    media_type: str
    data: bytes

    def picture(self) -> "Picture":
        return self

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"


def pages(items: Sequence[Any], most: int) -> list[Sequence[Any]]:
    """The items in the fewest parts of at most `most`, all of about one length."""
    return [items[part.start : part.stop] for part in split(len(items), -(-len(items) // most))] if items else []


def paged(name: str, caption: str, parts: Sequence[tuple[Callable[[Figure], object], Any]]) -> Iterator[Plot]:
    """A figure for each part, given as a function that draws it and a size. They are NAME, NAME-2, and so on."""
    for number, (draw, size) in enumerate(parts, 1):
        part = f" Part {number} of {len(parts)}." * (len(parts) > 1)
        yield Plot(name + f"-{number}" * (number > 1), caption + part, draw, size)


def numbered_apart(plots: Iterable[Plot]) -> Iterator[Plot]:
    """Number the figures of each kind in order, where several groups have made their own."""
    seen = Counter[str]()
    for plot in plots:
        name = re.sub(r"-\d+$", "", plot.name)
        seen[name] += 1
        yield replace(plot, name=name + f"-{seen[name]}" * (seen[name] > 1))
