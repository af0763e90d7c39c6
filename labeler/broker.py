"""kombu's filesystem transport, made safe for processes that write and read at the same time."""

import uuid
from pathlib import Path
from time import time_ns
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps


class Channel(filesystem.Channel):  # type: ignore[misc]
    # Without fanout, kombu keeps its routing table in memory, not in files that can be read half written.
    supports_fanout = False

    def _put(self, queue: str, payload: Any, **options: Any) -> None:
        draft = Path(self.data_folder_out, f"{time_ns()}_{uuid.uuid4()}.part")
        draft.write_text(dumps(payload))
        draft.rename(draft.with_suffix(f".{queue}.msg"))

    def get_table(self, exchange: str) -> Any:
        return self.state.exchanges[exchange]["table"]


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel
