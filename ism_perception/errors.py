"""The one error that users' input can cause."""


class InputError(ValueError):
    """A file, an argument or a message cannot be used.

    The text is one line that names the input, what was expected, what arrived and what to change.
    The command line and the node show it as it is, without a traceback.
    """
