"""A file of results, one row a measurement, so that a run picks up where the last one ended."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

RESULTS = Path(__file__).parent / "results"


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def rows(self) -> list[dict]:
        return [json.loads(line) for line in self.path.read_text().splitlines()]

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows())

    def measure(self, key: dict, run: Callable[[], dict]) -> dict:
        """The row for `key`, from the file if it is there and from `run` if not."""
        for row in self.rows():
            if key.items() <= row.items():
                return row
        row = key | run()
        with self.path.open("a") as file:
            file.write(json.dumps(row) + "\n")
        print({name: value for name, value in row.items() if name != "curve"}, flush=True)
        return row


def clock() -> float:
    """Wall time; with one CPU thread, processor time, which other programs do not stretch."""
    import torch

    if torch.cuda.is_available():
        torch.cuda.synchronize()
    elif torch.get_num_threads() == 1:
        return time.process_time()
    return time.perf_counter()


def parser(description: str, results: str, data: bool = True) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    if data:
        options.add_argument("--data", type=Path, required=True, help="folder with the sets")
    options.add_argument("--results", type=Path, default=RESULTS / results)
    return options
