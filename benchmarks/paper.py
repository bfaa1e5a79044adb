"""The paper's Tables 1 to 4 and Figures 2, 3, 5 and 6, under the paper's protocol."""

from dataclasses import replace
from functools import partial

import pandas as pd

from . import figures, texture
from .datasets import PHOTOGRAPHS, image_names, load_case
from .ledger import Ledger, parser
from .recipes import paper_recipe, run_recipe

# By table: its methods, each with its steps where they are not the method's own, and its sets.
TABLES = {
    "2": (
        dict.fromkeys(
            ["texture-dip", "dip", "deep-decoder", "conv-decoder", "nas-dip", "isnas-dip"]
        ),
        PHOTOGRAPHS,
    ),
    "3": (
        dict.fromkeys(
            ["deep-decoder", "texture-deep-decoder", "conv-decoder", "texture-conv-decoder"], 3000
        ),
        PHOTOGRAPHS,
    ),
    "4": (dict.fromkeys(["lipschitz-dip", "texture-dip"]), ("set9",)),
}


def measure_table(number: str, args, ledger: Ledger) -> pd.DataFrame:
    methods, datasets = TABLES[number]
    rows = []
    for method, steps in methods.items():
        for dataset in datasets:
            for sigma in args.sigmas:
                if method not in (args.methods or methods) or dataset not in args.sets:
                    continue
                recipe = paper_recipe(method, sigma)
                recipe = replace(recipe, steps=args.steps or steps or recipe.steps)
                for name in image_names(args.data, dataset):
                    if not args.images or name in args.images:
                        case = load_case(args.data, dataset, name, sigma, paper=True)
                        key = {"method": method, "set": dataset, "sigma": sigma, "image": name}
                        key["limit"] = recipe.steps
                        rows.append(ledger.measure(key, partial(run_recipe, recipe, case)))
    if not rows:
        return pd.DataFrame()
    columns = ["psnr", "ssim", "oracle_psnr", "oracle_ssim", "parameters", "seconds"]
    cells = pd.DataFrame(rows).groupby(["sigma", "set", "method"])
    return cells[columns].mean().round(3).assign(images=cells.size()).reset_index()


def main() -> None:
    options = parser(__doc__, "paper.jsonl")
    options.add_argument("--tables", nargs="*", default=["1", *TABLES], choices=["1", *TABLES])
    options.add_argument("--figures", nargs="*", default=[*figures.ALL], choices=[*figures.ALL])
    options.add_argument("--methods", nargs="*", help="only these")
    options.add_argument("--sets", nargs="*", default=PHOTOGRAPHS)
    options.add_argument("--sigmas", nargs="*", type=int, default=[25, 50])
    options.add_argument("--images", nargs="*", help="only these file names")
    options.add_argument("--steps", type=int, help="for a quick try; such rows are kept apart")
    options.add_argument("--side", type=int, help="crop the images of Figures 2 and 6 to this")
    args = options.parse_args()
    ledger = Ledger(args.results)
    for number in args.tables:
        if number == "1":
            table = texture.summary(texture.left_out(texture.measure(args.data)))
        else:
            table = measure_table(number, args, ledger)
        print(f"\nTable {number}\n\n{table.to_markdown(index=False)}")
    print("\nThe oracle columns are read at the step that the clean image picks.")
    for number in args.figures:
        path = args.results.with_name(f"figure-{number}.png")
        figures.ALL[number](args, ledger).savefig(path, dpi=110)
        print(f"Figure {number}: {path}")


if __name__ == "__main__":
    main()
