"""Exceptions. Their text is the message that the command prints."""


class Error(Exception):
    """The base of Shardwright's exceptions."""


class UsageError(Error, ValueError):
    """The arguments or the recipe are wrong, whatever the data holds."""


class DataError(Error, ValueError):
    """An input or a dataset is broken, ambiguous or past a limit."""


class FileError(Error, OSError):
    """The operating system refused a read or a write."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or folder does not exist."""


class KeywordError(UsageError, TypeError):
    """A keyword is not known, or its value has a type that no flag takes."""
