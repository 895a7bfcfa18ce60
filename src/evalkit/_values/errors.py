"""The ways in which a command ends without an answer."""


class EvalkitError(Exception):
    """The base of evalkit's errors. The message says what happened and what to do.

    Examples
    --------
    >>> try:
    ...     evalkit.show("no-such-record")
    ... except evalkit.EvalkitError as error:
    ...     print(error.exit_code)
    2
    """

    exit_code = 3

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class BadInputError(EvalkitError, ValueError):
    """A file or an argument cannot be used. Nothing was recorded.

    Examples
    --------
    >>> issubclass(evalkit.BadInputError, ValueError), evalkit.BadInputError.exit_code
    (True, 2)
    """

    exit_code = 2


class UnknownRecordError(BadInputError):
    """No one record has that id."""


class DamagedEvidenceError(EvalkitError):
    """A record, item or label that the answer depends on was edited or lost after evalkit wrote it.

    Examples
    --------
    >>> evalkit.DamagedEvidenceError.exit_code
    3
    """


class BrokenRunError(EvalkitError):
    """The run itself broke: a rejected key, a failed notebook, a full disk.

    Examples
    --------
    >>> evalkit.BrokenRunError.exit_code
    3
    """
