"""The model file: a NumPy zip archive with one JSON header and plain arrays, and no code."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch

from ..analysis.proposal import BLOCKS
from ..errors import InputError
from ..filtering.pipeline import Finish
from ..report import Record, Report
from ..stacks.cutouts import Channel
from ..stacks.parts import FilterPart, Part, PriorPart, Unchanged
from .atomic import replacing

FORMAT_VERSION = 4


class StoredPart(Record):
    kind: Literal["unchanged", "filter", "prior"]
    channels: tuple[Channel, ...]
    neighbours: bool = False
    finish: Finish = Finish()
    positions: tuple[tuple[int, ...], ...] = ()


class Header(Record):
    version: int = FORMAT_VERSION
    report: Report
    parts: tuple[StoredPart, ...]
    fingerprint: str | None


def write_model(
    path: Path,
    overwrite: bool,
    report: Report,
    parts: Sequence[Part],
    channels: Sequence[Sequence[Channel]],
    fingerprint: str | None,
) -> None:
    stored: list[dict[str, Any]] = []
    arrays: dict[str, Any] = {}
    for index, part in enumerate(parts):
        entry: dict[str, Any] = {"kind": "unchanged", "channels": channels[index]}
        if isinstance(part, FilterPart):
            entry |= {"kind": "filter", "neighbours": part.takes_neighbours, "finish": part.finish}
            weights = part.pipeline.network.state_dict()
            arrays |= {f"{index}/{name}": values.cpu().numpy() for name, values in weights.items()}
        elif isinstance(part, PriorPart):
            entry |= {"kind": "prior", "positions": list(part.images)}
            arrays[f"{index}/images"] = np.array(list(part.images.values()))
        stored.append(entry)
    header = Header.model_validate({"report": report, "parts": stored, "fingerprint": fingerprint})
    with replacing(path, overwrite) as draft, draft.open("wb") as file:
        np.savez(file, header=np.bytes_(header.model_dump_json().encode()), **arrays)


def read_model(path: Path) -> tuple[Report, list[Part], list[Sequence[Channel]], str | None]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            fields = json.loads(archive["header"].item())
            if fields["version"] > FORMAT_VERSION:
                raise InputError(f"{path} comes from a newer napari-texdip; upgrade to read it.")
            if fields["version"] == 1:
                _upgrade_from_1(fields)
            header = Header.model_validate(fields)
            parts = [_restore(header, index, archive) for index in range(len(header.parts))]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    except (zipfile.BadZipFile, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a TexDIP model, or it is damaged; save it again."
        ) from error
    return header.report, parts, [stored.channels for stored in header.parts], header.fingerprint


def _upgrade_from_1(fields: dict[str, Any]) -> None:
    """Format 1 counted its rounds of similar patches; these are the rounds that it meant."""
    for part, finding in zip(fields["parts"], fields["report"]["findings"], strict=True):
        scale, count = finding["proposal"]["scale"], part["finish"].pop("similar_rounds")
        side, weight = (6, 0.9) if scale == 1 else (7, 0.6)
        side = side if len(part["channels"]) == 1 else 4
        common = {"weight": weight, "group": 56, "anchor": 0, "raw_share": 0}
        rounds = [(), ((side, 1),), ((side + 2, 1), (side, 0.7))][count]
        part["finish"]["rounds"] = [
            {"patch": patch, "strength": strength} | common for patch, strength in rounds
        ]


def _upgrade_from_2(weights: dict[str, Any], channels: int, shapes: int) -> None:
    """Up to format 2 a network kept its cosines, and did not see the coefficients' signs."""
    weights["analysis"] = weights["synthesis"] = np.zeros((shapes, shapes), np.float32)
    weights["body.stem.weight"] = np.pad(
        weights["body.stem.weight"], [(0, 0), (0, channels * shapes)]
    )


def _restore(header: Header, index: int, archive: Any) -> Part:
    stored, proposal = header.parts[index], header.report.findings[index].proposal
    if stored.kind == "unchanged":
        return Unchanged()
    if stored.kind == "prior":
        return PriorPart(dict(zip(stored.positions, archive[f"{index}/images"], strict=True)))
    part = FilterPart.unfitted(stored.channels, proposal, stored.neighbours, stored.finish, seed=0)
    network = part.pipeline.network
    prefix = f"{index}/"
    weights = {name[len(prefix) :]: archive[name] for name in archive if name.startswith(prefix)}
    if header.version < 3:
        _upgrade_from_2(weights, len(stored.channels), BLOCKS[proposal.scale][2] ** 2)
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return part
