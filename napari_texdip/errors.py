"""The error that every refusal raises."""


class InputError(ValueError):
    """The input, a setting or a file cannot be used. The message names the cause and a remedy."""
