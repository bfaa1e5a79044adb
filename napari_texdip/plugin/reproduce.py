"""A run as the Python call or the command that repeats it."""

import shlex
from pathlib import Path

from ..errors import InputError
from ..settings import Settings


def as_python(layer_name: str, settings: Settings, marks_name: str | None) -> str:
    arguments = ["viewer", f"viewer.layers[{layer_name!r}]"]
    arguments += [f"{name}={value!r}" for name, value in settings.changed().items()]
    arguments += [f"inpaint=viewer.layers[{marks_name!r}]"] if marks_name else []
    return f"import napari_texdip as texdip\ntexdip.denoise_layer({', '.join(arguments)})"


def as_command(
    path: str | None, settings: Settings, noise_text: str, marks_name: str | None
) -> str:
    if not path:
        raise InputError("This layer was not opened from a file; copy the Python call instead.")
    if marks_name or (settings.noise and not noise_text):
        raise InputError(
            "A command cannot hold a drawn mask or a loaded noise table; copy the Python call."
        )
    flags = settings.changed() | ({"noise": noise_text} if noise_text else {})
    source = Path(path).absolute()
    target = source.with_name(f"{source.stem}-denoised.tif")
    return shlex.join(
        [
            "texdip",
            "denoise",
            str(source),
            str(target),
            *(f"--{name}={value}" for name, value in flags.items()),
        ]
    )
