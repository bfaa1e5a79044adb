"""The paper's figures. Each function measures what the ledger lacks and returns the plot."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from torch import nn

from napari_texdip.analysis.spectrum import energy_bandwidth, radial_power
from napari_texdip.fitting.methods import Recipe
from napari_texdip.networks.decoders import deep_decoder
from napari_texdip.networks.depth import DEPTHS, untrained_output

from . import texture
from .datasets import Case, centre, load_case
from .ledger import Ledger
from .recipes import WATCH_EVERY, paper_recipe, run_recipe

FINE, COARSE = "image_Baboon512rgb.png", "image_Lena512rgb.png"
STEPS = 3000


def _case(args, dataset: str, name: str, sigma: int = 25) -> Case:
    case = load_case(args.data, dataset, name, sigma, paper=True)
    if not args.side:
        return case
    noisy, clean = (centre(image, args.side, args.side) for image in (case.noisy, case.clean))
    return replace(case, noisy=noisy, clean=clean)


def _curve(axes, args, ledger: Ledger, label: str, recipe: Recipe, case: Case) -> None:
    recipe = replace(recipe, steps=args.steps or STEPS)
    key = {"variant": label, "image": case.name, "sigma": case.sigma, "side": args.side}
    curve = ledger.measure(key | {"limit": recipe.steps}, partial(run_recipe, recipe, case))[
        "curve"
    ]
    axes.plot(WATCH_EVERY * np.arange(1, len(curve) + 1), curve, label=label)
    axes.set(xlabel="step", ylabel="PSNR (dB)", title=f"{case.name}, σ {case.sigma}")
    axes.legend(fontsize=8)


def _panels(columns: int):
    figure = Figure(figsize=(4.2 * columns, 3.4), layout="constrained")
    return figure, figure.subplots(1, columns)


def upsampling_depth_and_width(args, ledger: Ledger) -> Figure:
    figure, panels = _panels(5)
    decoder, hourglass = paper_recipe("deep-decoder", 25), paper_recipe("texture-dip", 25)
    kinds = {
        "bilinear": decoder,
        "nearest": replace(
            decoder, network=partial(deep_decoder, upsample=partial(nn.Upsample, scale_factor=2))
        ),
        "transposed": replace(
            decoder,
            network=partial(deep_decoder, upsample=partial(nn.ConvTranspose2d, 128, 128, 4, 2, 1)),
        ),
        "none": replace(decoder, depth=0),
    }
    for kind, recipe in kinds.items():
        _curve(panels[0], args, ledger, f"upsampling: {kind}", recipe, _case(args, "set9", COARSE))
    for index, name in enumerate((FINE, COARSE)):
        case = _case(args, "set9", name)
        for depth in DEPTHS:
            recipe = replace(hourglass, width=128, depth=depth)
            _curve(panels[1 + index], args, ledger, f"width 128, depth {depth}", recipe, case)
        for width in (32, 64, 128):
            recipe = replace(hourglass, width=width)
            _curve(panels[3 + index], args, ledger, f"width {width}, depth 2", recipe, case)
    return figure


def spectra_by_depth(args, ledger: Ledger) -> Figure:
    figure, panels = _panels(2)
    for axes, name in zip(panels, (FINE, COARSE), strict=True):
        grey = load_case(args.data, "set9", name, 25, paper=True).noisy.mean(axis=2)
        images = {"image": grey} | {f"depth {d}": untrained_output(grey, d) for d in DEPTHS}
        for label, image in images.items():
            power = radial_power(image / image.std())[0]
            text = f"{label}: 99% below {energy_bandwidth(image):.2f}"
            axes.semilogy(np.linspace(0, 0.5, len(power) + 1)[1:], power, label=text)
        axes.set(xlabel="cycles a pixel", ylabel="power", title=name)
        axes.legend(fontsize=8)
    return figure


def scores_by_width(args, ledger: Ledger) -> Figure:
    figure, panels = _panels(3)
    scored = texture.left_out(texture.measure(args.data)).query("sigma == 25")
    for axes, (dataset, rows) in zip(panels, scored.groupby("dataset"), strict=True):
        for width, same in rows.reset_index().groupby("width"):
            axes.scatter(same.index, same.score, label=f"best width {width}")
        axes.set(xlabel="image", ylabel="score, left out of the fit", title=dataset)
        axes.legend(fontsize=8)
    return figure


def quality_by_step(args, ledger: Ledger) -> Figure:
    figure, panels = _panels(2)
    methods = ["texture-dip", "dip", "deep-decoder", "conv-decoder", "nas-dip", "isnas-dip"]
    for axes, sigma in zip(panels, (25, 50), strict=True):
        for method in args.methods or methods:
            case = _case(args, "set12", "05.png", sigma)
            _curve(axes, args, ledger, method, paper_recipe(method, sigma), case)
    return figure


ALL = {
    "2": upsampling_depth_and_width,
    "3": spectra_by_depth,
    "5": scores_by_width,
    "6": quality_by_step,
}
