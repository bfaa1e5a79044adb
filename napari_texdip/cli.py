"""The `texdip` command."""

import argparse
import logging
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from . import __version__
from .errors import InputError, explain, is_out_of_memory
from .io.atomic import refuse_existing
from .io.formats import open_images
from .settings import Settings, choices_of


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="texdip", description="Denoise an image from that image alone."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, action: object) -> argparse.ArgumentParser:
        options = commands.add_parser(name, help=summary, description=summary)
        options.set_defaults(action=action)
        options.add_argument("input", type=Path, metavar="IN")
        group = options.add_argument_group("settings")
        group.add_argument(
            "--settings", type=Path, metavar="JSON", help="Saved settings; flags override them."
        )
        for setting, field in Settings.model_fields.items():
            choices = choices_of(setting)
            listed = f" One of {', '.join(choices)}." if choices else ""
            group.add_argument(f"--{setting}", help=f"{field.description}{listed}")
        return options

    denoise = command("denoise", "Denoise a file, or every image in a folder.", _denoise)
    denoise.add_argument("--model", type=Path, help="Apply this saved model instead of fitting.")
    denoise.add_argument(
        "--inpaint",
        type=Path,
        metavar="MASK",
        help="An image that is not 0 at the pixels to replace.",
    )
    denoise.add_argument(
        "--scheduler", metavar="ADDRESS", help="Spread the work over a dask cluster."
    )
    for writing in (denoise, command("fit", "Fit a model and save it.", _fit)):
        writing.add_argument("output", type=Path, metavar="OUT")
        writing.add_argument("--overwrite", action="store_true", help="Replace an existing output.")
        writing.add_argument("--quiet", action="store_true", help="Print only errors.")
    inspect = command("inspect", "Show the noise, the texture and the proposed network.", _inspect)
    inspect.add_argument(
        "--json", action="store_true", help="Print one JSON report for each series."
    )
    return parser


def _print_series(texts: Sequence[object]) -> None:
    for index, text in enumerate(texts):
        print(f"Series {index}: " * (len(texts) > 1) + str(text))


def _denoise(args: argparse.Namespace, settings: Settings) -> int:
    from .batch import SUMMARY, denoise_folder
    from .files import denoise_file
    from .model import load
    from .stacks.cluster import connect

    model = load(args.model) if args.model else None
    batch = args.input.is_dir() and args.input.suffix.lower() != ".zarr"
    mask = None
    if args.inpaint:
        if batch:
            raise InputError(
                "A mask belongs to one image; give a file with --inpaint, not a folder."
            )
        with open_images(args.inpaint) as masks:
            mask = np.asarray(masks[0].data)
    with connect(args.scheduler) if args.scheduler else nullcontext() as client:
        shared = {
            "settings": settings,
            "model": model,
            "overwrite": args.overwrite,
            "client": client,
        }
        if not batch:
            reports = denoise_file(
                args.input, args.output, inpaint=mask, progress=not args.quiet, **shared
            )
            _print_series([] if args.quiet else reports)
            return 0
        rows = denoise_folder(args.input, args.output, progress=not args.quiet, **shared)
    for row in rows:
        if row.status == "failed":
            print(f"{'failed':13}{row.file}: {row.message}", file=sys.stderr)
        elif not args.quiet:
            print(f"{row.status:13}{row.file}")
    if not args.quiet:
        print(f"Details are in {args.output / SUMMARY}")
    return int(any(row.status == "failed" for row in rows))


def _fit(args: argparse.Namespace, settings: Settings) -> int:
    from .files import stack_of
    from .jobs import fitting
    from .planning import Plan
    from .progress import run

    if args.output.resolve() == args.input.resolve():
        raise InputError(f"{args.output} is the input itself; give the model another name.")
    refuse_existing(args.output, args.overwrite)
    with open_images(args.input) as images:
        model = run(fitting(Plan.make(stack_of(images[0], settings), settings)), not args.quiet)
    model.save(args.output, args.overwrite)
    if not args.quiet:
        print(
            f"Fitted to the first of {len(images)} series.\n" * (len(images) > 1)
            + str(model.report)
        )
    return 0


def _inspect(args: argparse.Namespace, settings: Settings) -> int:
    with open_images(args.input) as images:
        from .files import stack_of
        from .planning import Plan

        reports = [Plan.make(stack_of(image, settings), settings).report() for image in images]
    if args.json:
        print("\n".join(report.model_dump_json() for report in reports))
    else:
        _print_series(
            [
                f"{report}\n{image.describe()}".strip()
                for image, report in zip(images, reports, strict=True)
            ]
        )
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(arguments)
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # Its faults come back as our errors.
    given = {
        name: value for name in Settings.model_fields if (value := getattr(args, name)) is not None
    }
    try:
        settings = Settings.load(args.settings) if args.settings else Settings()
        status: int = args.action(args, settings.updated(**given))
    except Exception as error:
        if not (isinstance(error, InputError) or is_out_of_memory(error)):
            raise
        print(f"texdip: {explain(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return status
