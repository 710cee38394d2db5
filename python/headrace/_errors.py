"""The exceptions, and which one each status of the library becomes."""

import os


class Error(Exception):
    """The base of Headrace's own exceptions."""


class FormatError(Error):
    """The data are truncated, corrupt or of another format."""


class UnsupportedError(Error):
    """The data are valid, but this version cannot read them; or NVRTC is needed and missing."""


class NotFoundError(Error, LookupError):
    """There is no such HDU, dataset or group."""


class LimitError(Error):
    """The job is past a stated limit, or past the caller's `memory_limit`."""


class DeviceError(Error):
    """There is no such GPU, or its driver reported a failure."""


class CompileError(Error):
    """A CudaSource does not compile. The message is the compiler's."""


_BY_STATUS: dict[str, type[Exception]] = {
    "HR_ERROR_ARGUMENT": ValueError,
    "HR_ERROR_IO": OSError,
    "HR_ERROR_NOT_FOUND": NotFoundError,
    "HR_ERROR_FORMAT": FormatError,
    "HR_ERROR_UNSUPPORTED": UnsupportedError,
    "HR_ERROR_LIMIT": LimitError,
    "HR_ERROR_MEMORY": MemoryError,
    "HR_ERROR_NO_DEVICE": DeviceError,
    "HR_ERROR_DEVICE": DeviceError,
    "HR_ERROR_COMPILE": CompileError,
}


def exception_for(status: str, message: bytes, errno: int, filename: str | None) -> Exception:
    """Called by the extension when the library fails."""
    text = message.decode(errors="backslashreplace")
    if errno:
        cause = text if filename is None else os.strerror(errno)  # the text names the file
        return OSError(errno, cause, filename)
    return _BY_STATUS.get(status, Error)(text)
