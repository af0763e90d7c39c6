"""The web process. Its supervisor owns the listening socket, so a restart refuses no connection."""

import socket
import sys

from labeler.child_process import follow_supervisor

THREADS = 8
LARGEST_REQUEST = 64 * 1024**3


def main(descriptor: int) -> None:
    follow_supervisor()
    import waitress
    from django.urls import get_resolver

    from labeler.wsgi import application

    get_resolver().check()  # Loads every view now, not during somebody's first request.
    waitress.serve(
        application,
        sockets=[socket.socket(fileno=descriptor)],
        threads=THREADS,
        connection_limit=500,
        max_request_body_size=LARGEST_REQUEST,
        asyncore_use_poll=True,
        ident="Plumbline",
    )


if __name__ == "__main__":
    main(int(sys.argv[1]))
