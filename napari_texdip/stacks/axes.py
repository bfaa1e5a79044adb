"""Which axis is which."""

from collections.abc import Iterable

from ..errors import InputError

LETTERS = "TZCYXSQ"
SMALLEST_SIDE = 8
WORDS = {
    "T": ("t", "time", "frame", "frames"),
    "Z": ("z", "depth", "slice", "slices"),
    "C": ("c", "ch", "channel", "channels"),
    "Y": ("y", "row", "rows"),
    "X": ("x", "col", "column", "columns"),
    "S": ("s", "rgb", "rgba", "samples"),
}


def guess_axes(shape: tuple[int, ...], rgb: bool | None = None) -> str:
    """The last two long axes are the plane; a last axis of 3 or 4 after them is colour."""
    coloured = len(shape) > 2 and shape[-1] in (3, 4) if rgb is None else rgb
    letters = ["Q"] * (len(shape) - coloured)
    long = [index for index, side in enumerate(shape[: len(letters)]) if side >= SMALLEST_SIDE]
    if len(long) < 2:
        _refuse_small(shape)
    letters[long[-2]], letters[long[-1]] = "Y", "X"
    return "".join(letters) + "S" * coloured


def axes_from_labels(labels: Iterable[object]) -> str | None:
    """Letters for names such as `time` or `z`; None if the names say nothing."""
    letters = [
        next((letter for letter, words in WORDS.items() if str(label).lower() in words), "Q")
        for label in labels
    ]
    if set(letters) <= {"Q"}:
        return None
    free = [index for index, letter in enumerate(letters) if letter == "Q"]
    for letter in "XY":
        if letter not in letters and free:
            letters[free.pop()] = letter
    unique = [letter if letter not in letters[:at] else "Q" for at, letter in enumerate(letters)]
    return "".join(unique)


def check_axes(axes: str, shape: tuple[int, ...]) -> str:
    axes = axes.upper()
    named = axes.replace("Q", "")
    if len(axes) != len(shape):
        raise InputError(
            f"The axes {axes!r} do not fit the shape {shape}; give one letter an axis."
        )
    if set(axes) - set(LETTERS) or len(set(named)) < len(named) or not {"Y", "X"} <= set(axes):
        raise InputError(
            f"The axes {axes!r} must hold Y and X, any of T, Z, C and S once, and Q for the rest."
        )
    if min(shape[axes.index(letter)] for letter in "YX") < SMALLEST_SIDE:
        _refuse_small(shape)
    return axes


def _refuse_small(shape: tuple[int, ...]) -> None:
    raise InputError(
        f"Data of shape {shape} is too small or 1-D; "
        f"give an image of at least {SMALLEST_SIDE}×{SMALLEST_SIDE} pixels."
    )
