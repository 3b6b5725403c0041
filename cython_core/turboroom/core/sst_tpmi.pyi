from turboroom.core.sst_driver import Driver
from turboroom.core.sst_types import Port

class Tpmi(Driver):
    def __init__(self, port: Port, api_version: int, pause_seconds: float) -> None: ...
