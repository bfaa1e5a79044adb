import csv
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from distributed import Client, LocalCluster

import napari_texdip as texdip
from napari_texdip.cli import main
from napari_texdip.stacks.cluster import host_ranks

from .scenes import blobs, gaussian

FAST = {"effort": "fast", "steps": 20}
FLAGS = ["--effort", "fast", "--steps", "20", "--quiet"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in" / "day 2").mkdir(parents=True)
    for seed, name in enumerate(["=cmd.tif", "a.tif", "b.tif", "day 2/a.tif"]):
        tifffile.imwrite(tmp_path / "in" / name, gaussian(blobs((64, 64), seed), seed=seed))
    return tmp_path / "in"


def summary(folder):
    with (folder / "texdip-summary.csv").open(encoding="utf-8-sig") as file:
        return {row["file"]: row["status"] for row in csv.DictReader(file)}


def assert_denoised(folder, out):
    for path in folder.rglob("[!.]*.tif"):
        expected = texdip.denoise(tifffile.imread(path), **FAST)
        np.testing.assert_allclose(
            tifffile.imread(out / path.relative_to(folder)), expected, atol=0.01
        )


def test_one_bad_file_does_not_stop_the_rest(folder, tmp_path, capsys):
    (folder / "aa.png").write_text("broken")
    (folder / "notes.txt").write_text("hello")
    (folder / "._a.tif").write_text("left by macOS")
    assert main(["denoise", str(folder), str(tmp_path / "out"), *FLAGS]) == 1
    assert "aa.png" in capsys.readouterr().err
    done = dict.fromkeys(["'=cmd.tif", "a.tif", "b.tif", str(Path("day 2/a.tif"))], "done")
    assert summary(tmp_path / "out") == done | {"aa.png": "failed", "notes.txt": "skipped"}
    assert_denoised(folder, tmp_path / "out")


def test_a_killed_run_resumes(folder, tmp_path):
    out = tmp_path / "out"
    arguments = ["denoise", str(folder), str(out), *FLAGS]
    with subprocess.Popen([sys.executable, "-m", "napari_texdip", *arguments]) as process:
        while not (out / "=cmd.tif").exists() and process.poll() is None:
            time.sleep(0.01)
        time.sleep(0.1)
        process.kill()
    assert main(arguments) == 0
    assert set(summary(out).values()) == {"already done", "done"}
    assert not list(out.rglob("*.partial"))
    assert_denoised(folder, out)


def test_results_of_other_settings_are_neither_taken_nor_overwritten(folder, tmp_path):
    texdip.denoise_folder(folder, tmp_path / "out", **FAST)
    rows = texdip.denoise_folder(folder, tmp_path / "out", seed=1, **FAST)
    assert all(row.status == "failed" and "already exists" in row.message for row in rows)


def test_one_model_serves_a_folder_and_refuses_a_stranger(folder, tmp_path):
    model = texdip.fit(tifffile.imread(folder / "a.tif"), **FAST)
    tifffile.imwrite(folder / "loud.tif", gaussian(blobs((64, 64)), 40))
    rows = texdip.denoise_folder(folder, folder / "results", model=model)
    assert [row.file for row in rows if row.status != "done"] == ["loud.tif"]
    expected = model.apply(tifffile.imread(folder / "b.tif"))
    np.testing.assert_array_equal(tifffile.imread(folder / "results" / "b.tif"), expected)
    again, other = (
        texdip.denoise_folder(folder, folder / "results", model=each)[0].status
        for each in (model, texdip.fit(tifffile.imread(folder / "b.tif"), **FAST))
    )
    assert (again, other) == ("already done", "failed")
    with pytest.raises(texdip.InputError, match="folder of their own"):
        texdip.denoise_folder(folder, folder)


def test_workers_are_numbered_within_their_host():
    workers = {"a:1": {"host": "a"}, "b:1": {"host": "b"}, "a:2": {"host": "a"}}
    assert host_ranks(workers) == {"a:1": 0, "a:2": 1, "b:1": 0}


def test_a_cluster_that_loses_a_worker_gives_the_same_result(folder, tmp_path):
    movie = gaussian(np.array([blobs((64, 64))] * 40))
    halfway = threading.Event()

    class Killing(np.ndarray):
        written = 0

        def __setitem__(self, key, values):
            super().__setitem__(key, values)
            self.written += 1
            if self.written == 10:
                os.kill(victim, signal.SIGKILL)
                halfway.set()

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        victim = min(client.run(os.getpid).values())
        out = np.empty_like(movie).view(Killing)
        texdip.denoise(movie, axes="TYX", client=client, out=out, **FAST)
        address = cluster.scheduler_address
        assert (
            main(["denoise", str(folder), str(tmp_path / "out"), "--scheduler", address, *FLAGS])
            == 0
        )
    assert halfway.is_set()
    np.testing.assert_allclose(
        np.asarray(out), texdip.denoise(movie, axes="TYX", **FAST), atol=0.01
    )
    assert_denoised(folder, tmp_path / "out")
