"""kombu's filesystem transport, made safe for processes that write and read at the same time."""

import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from time import time_ns
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads


class Channel(filesystem.Channel):  # type: ignore[misc]
    # Without fanout, kombu keeps its routing table in memory, not in files that can be read half written.
    supports_fanout = False

    def _put(self, queue: str, payload: Any, **options: Any) -> None:
        draft = Path(self.data_folder_out, f"{time_ns()}_{uuid.uuid4()}.part")
        try:
            draft.write_text(dumps(payload))
            draft.rename(draft.with_suffix(f".{queue}.msg"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str) -> Any:
        """kombu first moves a message to the temporary folder, which is a copy that fails once that disk is full."""
        for message in sorted(Path(self.data_folder_in).glob(f"*.{queue}.msg")):
            # Another worker may take it first, and a power cut may have left it empty.
            with suppress(FileNotFoundError, ValueError):
                data = message.read_bytes()
                message.unlink()
                return loads(data)
        raise Empty

    def get_table(self, exchange: str) -> Any:
        return self.state.exchanges[exchange]["table"]


class Transport(filesystem.Transport):  # type: ignore[misc]
    Channel = Channel
