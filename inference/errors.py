"""The exception whose message is shown to users."""


class InputError(Exception):
    """A user's input or request is invalid.

    The message is a plain sentence that names the cause and, where there is one, the fix. Pages,
    the API, commands and jobs show it as it is, so it holds no patient identifier or server path.
    """
