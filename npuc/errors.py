"""The failures that are the user's to act on. Any other exception is a bug in npuc or a plugin."""


class NpucError(Exception):
    """A failure whose message is one line for the user."""


class InputError(NpucError):
    """A file, option or array cannot be used as given. The command line exits with 2."""


class JobError(NpucError):
    """The input is sound but the job cannot be done, such as a model that does not fit: exit 1."""
