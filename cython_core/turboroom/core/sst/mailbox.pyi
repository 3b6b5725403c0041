from turboroom.core.sst.driver import Driver
from turboroom.core.sst.types import Port

class Mailbox(Driver):
    def __init__(self, port: Port, has_mmio: bool, pause_seconds: float) -> None: ...
