from turboroom.core.sst.driver import Driver
from turboroom.core.sst.types import Port

class Tpmi(Driver):
    def __init__(self, port: Port, api_version: int, pause_seconds: float) -> None: ...
