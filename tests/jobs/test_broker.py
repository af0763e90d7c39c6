import threading
from queue import Empty

from kombu import Connection

from tests.support import setups
from tests.support.processes import command


def channel(folder):
    folders = {"data_folder_in": str(folder), "data_folder_out": str(folder)}
    return Connection(transport="labeler.processes.broker:Transport", transport_options=folders).channel()


def test_a_reader_never_meets_half_a_message(tmp_path):
    def write():
        writer = channel(tmp_path)
        for number in range(100):
            writer._put("files", {"number": number, "padding": "x" * 200_000})

    reader, received = channel(tmp_path), []
    (writing := threading.Thread(target=write)).start()
    while writing.is_alive() or any(tmp_path.iterdir()):
        try:
            received.append(reader._get("files")["number"])
        except Empty:
            continue
    assert sorted(received) == list(range(100))


def test_a_message_that_a_power_cut_left_empty_is_dropped(tmp_path):
    (tmp_path / "0_first.files.msg").touch()
    channel(tmp_path)._put("files", {"number": 1})
    assert channel(tmp_path)._get("files") == {"number": 1}
    assert not any(tmp_path.iterdir())


def test_another_programs_broker_setting_is_ignored(tmp_path):
    script = "from labeler.celery import app; print(app.conf.broker_url)"
    env = {"CELERY_BROKER_URL": "memory://", **setups.new_installation(tmp_path, team=False)}
    assert "filesystem://" in command("shell", "-c", script, env=env).stdout
