import threading
from queue import Empty

from kombu import Connection

from tests.support import setups
from tests.support.processes import command


def test_a_reader_never_meets_half_a_message(tmp_path):
    def channel():
        folders = {"data_folder_in": str(tmp_path), "data_folder_out": str(tmp_path)}
        return Connection(transport="labeler.broker:Transport", transport_options=folders).channel()

    def write():
        writer = channel()
        for number in range(100):
            writer._put("files", {"number": number, "padding": "x" * 200_000})

    reader, received = channel(), []
    (writing := threading.Thread(target=write)).start()
    while writing.is_alive() or any(tmp_path.iterdir()):
        try:
            received.append(reader._get("files")["number"])
        except Empty:
            continue
    assert sorted(received) == list(range(100))


def test_another_programs_broker_setting_is_ignored(tmp_path):
    script = "from labeler.celery import app; print(app.conf.broker_url)"
    env = {"CELERY_BROKER_URL": "memory://", **setups.new_installation(tmp_path, team=False)}
    assert "filesystem://" in command("shell", "-c", script, env=env).stdout
