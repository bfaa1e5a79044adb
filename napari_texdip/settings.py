"""The one settings model behind the API, the command line, the widget and saved files."""

import json
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from .analysis.noise_model import NoiseModel
from .errors import InputError
from .io.atomic import replacing

Method = Literal[
    "noise-aware",
    "texture-dip",
    "dip",
    "deep-decoder",
    "conv-decoder",
    "texture-deep-decoder",
    "texture-conv-decoder",
    "nas-dip",
    "isnas-dip",
    "lipschitz-dip",
]
Effort = Literal["fast", "standard", "best"]
OutputType = Literal[
    "float32",
    "float64",
    "input",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
]
METHODS: tuple[str, ...] = get_args(Method)
DEFAULT_METHOD: Method = "noise-aware"
FORMAT_VERSION = 1


class Settings(BaseModel):
    """Every setting of a run. Those left at None are taken from the image."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    effort: Effort = Field(
        default="standard", description="How much work to do; the same on every device."
    )
    method: Method = Field(
        default=DEFAULT_METHOD,
        description="noise-aware takes seconds. The others are the paper's and take minutes.",
    )
    axes: str | None = Field(
        default=None,
        description="One letter an axis: T, Z, C, Y, X, S for RGB and Q for any other.",
    )
    width: Annotated[int, Field(ge=4, le=256, multiple_of=4)] | None = Field(
        default=None, description="Channels in each layer of the network."
    )
    depth: Annotated[int, Field(ge=1, le=5)] | None = Field(
        default=None, description="How many times the network halves the image."
    )
    scale: Annotated[int, Field(ge=1, le=4)] | None = Field(
        default=None,
        description="Working scale of noise-aware: 1 for sharp detail, up to 4 for smooth images.",
    )
    steps: Annotated[int, Field(ge=1, le=1_000_000)] | None = Field(
        default=None, description="Fitting steps."
    )
    device: str | None = Field(
        default=None,
        pattern=r"^(cpu|mps|cuda(:\d+)?)$",
        description="cpu, cuda, cuda:N or mps. Unset, the fastest present.",
    )
    seed: Annotated[int, Field(ge=0, lt=2**31)] = Field(
        default=0, description="The same seed gives the same result on the same CPU."
    )
    noise: tuple[NoiseModel, ...] | None = Field(
        default=None,
        description="Known noise, in counts: SIGMA, or GAIN,OFFSET,READ_NOISE of the camera.",
    )
    stripes: Literal["keep", "rows", "columns"] = Field(
        default="keep",
        description="Also remove offsets of whole rows or columns, real or not.",
    )
    dtype: OutputType | None = Field(
        default=None,
        description="Type of the result. Integers are rounded and clipped. Unset, floating point.",
    )

    @field_validator("noise", mode="before")
    @classmethod
    def _one_noise_for_all_channels(cls, noise: Any) -> Any:
        if isinstance(noise, str | int | float | np.number):
            numbers = [float(number) for number in str(noise).split(",")]
            if len(numbers) not in (1, 3) or min(numbers[0], numbers[-1]) < 0:
                raise ValueError("give SIGMA or GAIN,OFFSET,READ_NOISE, none of them negative")
            noise = NoiseModel.camera(*numbers) if numbers[1:] else NoiseModel.gaussian(*numbers)
        return (noise,) if isinstance(noise, NoiseModel | dict) else noise

    @field_validator("dtype", mode="before")
    @classmethod
    def _name_the_type(cls, dtype: Any) -> Any:
        return np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else dtype

    @field_validator("device", mode="before")
    @classmethod
    def _name_the_device(cls, device: Any) -> Any:
        return device and str(device)

    @model_validator(mode="after")
    def _check_method_takes_them(self) -> Self:
        unused = self.scale not in (None, 1) or self.noise or self.stripes != "keep"
        if self.method != DEFAULT_METHOD and unused:
            raise ValueError(f"scale, noise and stripes belong to {DEFAULT_METHOD} only")
        return self

    @classmethod
    def parse(cls, **values: Any) -> Self:
        """Like the constructor, but refuses with a one-sentence `InputError`."""
        try:
            return cls(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = f"setting {fault['loc'][0]!r}" if fault["loc"] else "settings"
            reason = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                reason = f"there is no such setting; use {', '.join(cls.model_fields)}"
            raise InputError(f"Cannot use the {name}: {reason}.") from error

    def changed(self) -> dict[str, Any]:
        """The settings that differ from the defaults, as plain values."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def updated(self, **values: Any) -> Self:
        return self.parse(**(self.changed() | values))

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        stored = {"version": FORMAT_VERSION, **self.model_dump(mode="json")}
        with replacing(Path(path), overwrite) as draft:
            draft.write_text(json.dumps(stored, indent=2) + "\n")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            stored = {**json.loads(Path(path).read_bytes())}
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot read settings from {path}, as JSON: {error}.") from error
        if str(stored.pop("version", FORMAT_VERSION)) != str(FORMAT_VERSION):
            raise InputError(f"{path} comes from a newer napari-texdip; upgrade to read it.")
        return cls.parse(**stored)


def choices_of(setting: str) -> tuple[str, ...]:
    """The values that a setting can take, if they are a list of words."""
    annotation = Settings.model_fields[setting].annotation
    literals = [each for each in (annotation, *get_args(annotation)) if get_origin(each) is Literal]
    return get_args(literals[0]) if literals else ()
