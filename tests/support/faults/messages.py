"""Taking the broker's real messages on their way, to lose them, or to put them back late or more than once."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import redis

from labeler.job_kinds import QUEUES


class MessageFiles:
    """Workers look every 100 ms, so this takes most messages first."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def take(self):
        time.sleep(0.005)
        taken = []
        for file in self.folder.glob("*.msg"):
            with suppress(FileNotFoundError):
                data = file.read_bytes()
                file.unlink()
                taken.append((file.suffixes[0][1:], data))
        return taken

    def put(self, queue, data):
        with suppress(OSError):  # The disk is full, so it is lost after all.
            (draft := self.folder / f"{time.time_ns()}_{uuid4()}.part").write_bytes(data)
            draft.rename(draft.with_suffix(f".{queue}.msg"))


class MessageLists:
    """Redis serves the clients that wait on a list in turn, so many of them take most messages."""

    CLIENTS = 8

    def __init__(self, url):
        self.client = redis.Redis.from_url(url)

    def take(self):
        with ThreadPoolExecutor(self.CLIENTS) as pool:
            popped = pool.map(lambda _: self._pop(), range(self.CLIENTS))
            return [(queue.decode(), data) for queue, data in filter(None, popped)]

    def _pop(self):
        with suppress(redis.RedisError):
            return self.client.brpop(QUEUES, timeout=1)
        return time.sleep(0.2)

    def put(self, queue, data):
        with suppress(redis.RedisError):
            self.client.lpush(queue, data)


def of(env):
    url = env["PLUMBLINE_BROKER_URL"]
    return MessageLists(url) if url else MessageFiles(Path(env["PLUMBLINE_DATA_DIR"], "messages"))
