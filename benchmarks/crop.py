"""Every method at its full step count, with its own stopping rule, on one 128² crop."""

from functools import partial

from napari_texdip.fitting.methods import RECIPES
from napari_texdip.settings import METHODS

from .datasets import Case, centre, load_case
from .ledger import Ledger, parser
from .peers import score
from .recipes import run_recipe


def main() -> None:
    options = parser(__doc__, "crop.jsonl")
    options.add_argument("--methods", nargs="*", default=[*METHODS, "bm3d"])
    options.add_argument("--search-steps", type=int, help="shrinks ISNAS-DIP's search only")
    args = options.parse_args()
    whole = load_case(args.data, "set12", "05.png", 25, paper=True)
    case = Case(whole.name, centre(whole.noisy, 128, 128), centre(whole.clean, 128, 128), True, 25)
    ledger = Ledger(args.results)
    for method in args.methods:
        if method in RECIPES:
            run = partial(run_recipe, RECIPES[method], case, args.search_steps)
        else:
            run = partial(score, method, case)
        ledger.measure({"method": method}, run)
    print(ledger.frame().drop(columns="curve", errors="ignore").to_markdown(index=False))


if __name__ == "__main__":
    main()
