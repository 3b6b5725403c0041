"""What the hardware layer takes and returns, whichever interface the machine has."""

from typing import NamedTuple, Protocol

CLOS_COUNT = 4
STEP_MHZ = 100
NO_LIMIT_MHZ = 25500
# CP and TF are read from a status register that the firmware updates some time after the write.
CONFIRM_READS = 50


class Port(Protocol):
    """Where requests go: the device file, or the emulator."""

    def ioctl(self, request: int, buffer: bytearray) -> int: ...
    def close(self) -> None: ...


class SstError(Exception):
    """The device failed a request, or a write did not take effect (`errno` is None)."""

    def __init__(self, message: str, errno: int | None = None) -> None:
        super().__init__(message)
        self.errno = errno
        self.accepted = False  # True: the write went through, and may yet take effect.


class SstUnsupported(Exception):
    """The device has no interface that we can use."""


class PunitId(NamedTuple):
    package: int
    punit: int

    def __str__(self) -> str:
        return f"package {self.package} punit {self.punit}"


class CoreId(NamedTuple):
    """`core` is the punit's own number for the core, which is unrelated to sysfs's core_id."""

    package: int
    punit: int
    core: int


class CorePower(NamedTuple):
    enabled: bool
    ordered: bool


class Limits(NamedTuple):
    min_mhz: int = 0
    max_mhz: int = NO_LIMIT_MHZ
    weight: int = 0


class Bucket(NamedTuple):
    cores: int
    mhz: int


class Features(NamedTuple):
    """What a punit can do at the performance level in use. A frequency of 0 is unknown."""

    core_power: bool
    tf_switch: bool  # An IO die can have it too, without buckets.
    tf_buckets: tuple[Bucket, ...]
    bf_cores: frozenset[int]
    min_mhz: int
    base_mhz: int
    max_mhz: int
    all_core_mhz: int  # What busy cores get without TF.
    lp_clip_mhz: int  # What low-priority cores get under TF.
    core_ids: frozenset[int]  # Online or not. Empty: unknown.
