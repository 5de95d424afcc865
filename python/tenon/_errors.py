"""The exception for each status of the C library."""

from numpy.linalg import LinAlgError


class DeviceError(RuntimeError):
    """No such device, arrays on two devices, a driver's failure, or a kernel that did not compile."""


class ConvergenceError(LinAlgError):
    """An iterative method stopped short of its tolerance."""


DeviceError.__module__ = ConvergenceError.__module__ = "tenon"

BY_STATUS = (
    None,  # TN_OK
    ValueError,  # TN_ERR_ARGUMENT
    ValueError,  # TN_ERR_SHAPE
    TypeError,  # TN_ERR_TYPE
    RuntimeError,  # TN_ERR_HANDLE
    DeviceError,  # TN_ERR_DEVICE
    MemoryError,  # TN_ERR_MEMORY
    IndexError,  # TN_ERR_INDEX
    OSError,  # TN_ERR_IO
    ValueError,  # TN_ERR_FORMAT
    NotImplementedError,  # TN_ERR_UNSUPPORTED
    DeviceError,  # TN_ERR_BUILD
    LinAlgError,  # TN_ERR_NUMERIC
    ConvergenceError,  # TN_ERR_NOT_CONVERGED
    KeyboardInterrupt,  # TN_ERR_INTERRUPTED
)
