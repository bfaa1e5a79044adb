"""Refusals, and how errors are put to users."""


class InputError(ValueError):
    """The input, a setting or a file cannot be used. The message names the cause and a remedy."""


def is_out_of_memory(error: BaseException) -> bool:
    # Torch raises a RuntimeError, and on MPS and the CPU not even a special kind.
    phrases = ("out of memory", "can't allocate memory", "not enough memory")
    named = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return named or any(phrase in str(error) for phrase in phrases)


def explain(error: BaseException) -> str:
    """Any error as one plain sentence."""
    if isinstance(error, InputError):
        return str(error)
    if is_out_of_memory(error):
        return "The device ran out of memory; close other programs, lower the width or use the cpu."
    first_line = (str(error).strip().splitlines() or ["no reason given"])[0].rstrip(".")
    return f"Denoising failed with {type(error).__name__}: {first_line}."
