"""A folder of files."""

import csv
import time
from collections import Counter
from dataclasses import asdict, dataclass, fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tqdm import tqdm

from .errors import InputError, explain
from .files import denoise_file
from .io.atomic import remove_drafts, replacing
from .io.formats import READERS, WRITERS, open_images
from .model import Model
from .settings import Settings
from .stacks.cluster import spread

if TYPE_CHECKING:
    from distributed import Client

SUMMARY = "texdip-summary.csv"


@dataclass(frozen=True)
class Row:
    file: str
    status: Literal["done", "already done", "skipped", "failed"]
    output: str = ""
    seconds: float = 0.0
    message: str = ""


def _listing(folder: Path, outputs: Path) -> list[Path]:
    found = []
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.resolve() == outputs.resolve():
            continue
        descend = path.is_dir() and not path.is_symlink() and path.suffix.lower() != ".zarr"
        found += _listing(path, outputs) if descend else [path]
    return found


def _output_names(names: list[Path]) -> dict[Path, Path]:
    """Results keep their file's name; formats that are only read become OME-TIFF."""
    wanted = {
        name: name if name.suffix.lower() in WRITERS else name.with_suffix(".ome.tif")
        for name in names
    }
    uses = Counter(str(output).lower() for output in wanted.values())
    return {
        name: output
        if output == name or uses[str(output).lower()] == 1
        else Path(f"{name}.ome.tif")
        for name, output in wanted.items()
    }


def _is_done(source: Path, target: Path, settings: Settings, model: Model | None) -> bool:
    """Whether `target` is a result of `source` under these settings, wherever it ran."""
    if not target.exists() or target.stat().st_mtime < source.stat().st_mtime:
        return False
    try:
        with open_images(target) as images:
            record = images[0].record
    except InputError:
        return False
    if record is None or record["model"] != (model and model.identity):
        return False
    wanted = model.settings_for(settings) if model else settings
    return Settings.parse(**record["settings"]).updated(device=wanted.device) == wanted


def _process(
    source: Path,
    target: Path,
    row: Row,
    settings: Settings,
    model: Model | None,
    overwrite: bool,
    device: str | None,
) -> Row:
    started = time.perf_counter()
    try:
        if not overwrite and _is_done(source, target, settings, model):
            return Row(row.file, "already done", row.output)
        target.parent.mkdir(parents=True, exist_ok=True)
        remove_drafts(target)
        reports = denoise_file(
            source, target, settings=settings, model=model, overwrite=overwrite, device=device
        )
    except Exception as error:  # One file must not end the batch.
        return Row(row.file, "failed", message=explain(error))
    message = " ".join(" ".join(str(report).split()) for report in reports)
    return Row(row.file, "done", row.output, round(time.perf_counter() - started, 1), message)


def _as_text(value: object) -> object:
    """Keep a spreadsheet from running a file name as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def denoise_folder(
    source: str | PathLike[str],
    target: str | PathLike[str],
    *,
    settings: Settings | None = None,
    model: Model | None = None,
    overwrite: bool = False,
    client: "Client | None" = None,
    progress: bool = False,
    **changes: Any,
) -> list[Row]:
    """Denoise every image under `source` that is not done yet; return a row for each file."""
    source, target = Path(source).resolve(), Path(target).resolve()
    settings = (settings or Settings()).updated(**changes)
    if source.is_relative_to(target):
        raise InputError(f"{target} holds the input files; give the results a folder of their own.")
    try:
        names = [path.relative_to(source) for path in _listing(source, target)]
        outputs = _output_names([name for name in names if name.suffix.lower() in READERS])
        if not outputs:
            raise InputError(
                f"{source} holds no image; its files must end in {', '.join(READERS)}."
            )
        target.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot use {error.filename} ({error.strerror}); give two folders."
        ) from error

    rows = {
        name: Row(str(name), "skipped", message="Not a supported image format.") for name in names
    }
    tasks = (
        (
            name,
            partial(
                _process,
                source / name,
                target / output,
                Row(str(name), "failed", str(output)),
                settings,
                model,
                overwrite,
            ),
        )
        for name, output in outputs.items()
    )

    def lost(name: Path) -> Row:
        return Row(str(name), "failed", message="Every worker that tried this file died.")

    ended = spread(tasks, settings.device, client, lost)
    rows.update(tqdm(ended, total=len(outputs), unit="file", disable=not progress, leave=False))
    with (
        replacing(target / SUMMARY, overwrite=True) as draft,
        draft.open("w", newline="", encoding="utf-8-sig", errors="backslashreplace") as file,
    ):
        table = csv.writer(file)
        table.writerow(column.name for column in fields(Row))
        table.writerows(map(_as_text, asdict(row).values()) for row in rows.values())
    return list(rows.values())
