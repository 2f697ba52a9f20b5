"""What Spate raises. Each is also the built-in exception that one would expect."""


class Error(Exception):
    """The base of Spate's exceptions. Its message is the command line's."""


class InputError(Error, ValueError):
    """A bad option, input or model."""


class IoError(Error, OSError):
    """The system refused a read or a write, as on a full disk."""


class OutOfMemory(Error, MemoryError):
    """The host, a device or a server has no more memory."""


class DeviceError(Error, RuntimeError):
    """An accelerator or its driver failed."""


class PeerError(Error, ConnectionError):
    """A server failed, or stopped answering."""


class Diverged(Error, FloatingPointError):
    """Training produced a value that is not finite."""


class Rejected(Error, RuntimeError):
    """Training left the model as it was, since the new one was not fit to replace it."""


class Notice(UserWarning):
    """Something worth knowing although nothing failed, from a call that shows no progress."""
