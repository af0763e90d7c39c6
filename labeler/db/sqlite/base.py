"""Django's SQLite backend, with a process's writers taking turns.

SQLite makes a waiting writer sleep for up to 100 ms between tries. Threads that wait on a lock
instead start the moment the one before them commits.
"""

import threading
from typing import Any

from django.db.backends.sqlite3 import base

_turn = threading.Lock()


class DatabaseWrapper(base.DatabaseWrapper):
    has_turn = False

    def _start_transaction_under_autocommit(self) -> None:
        self.has_turn = _turn.acquire(timeout=self.settings_dict["OPTIONS"]["timeout"])
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._end_turn()
            raise

    def _set_autocommit(self, autocommit: bool) -> Any:
        # Django turns autocommit back on after both a commit and a rollback.
        self._end_turn()
        return super()._set_autocommit(autocommit)  # type: ignore[misc]

    def _close(self) -> Any:
        self._end_turn()
        return super()._close()  # type: ignore[misc]

    def _end_turn(self) -> None:
        if self.has_turn:
            self.has_turn = False
            _turn.release()
