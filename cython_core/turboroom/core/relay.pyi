class Relay:
    # When data last flowed, by `time.monotonic`. Pings and trickles are too little to count.
    @property
    def progressed_at(self) -> float: ...
    # Whether the caller has sent anything.
    @property
    def has_heard(self) -> bool: ...
    def run(self, caller: int, server: int, stall_seconds: float) -> None:
        """Takes two sockets' descriptors.

        Returns when the server has ended and all it sent is passed on, when the caller's socket is
        shut down, or when nothing has moved for `stall_seconds` while the caller is owed bytes.
        """
