"""The one exception that users are meant to read."""


class Refusal(Exception):
    """Something cannot be done as asked. The message is one line that names the cause."""
