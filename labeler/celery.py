"""The Celery app. A message says only "look at this queue"; the work is in the Job rows."""

import os

from celery import Celery
from django.conf import settings

WAKE_TASK = "plumbline.wake"

# Celery lets these beat any configuration, and another program on the machine may have set them.
for stray in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND", "CONFIG_MODULE", "LOADER"):
    os.environ.pop(f"CELERY_{stray}", None)

app = Celery("plumbline", fixups=[])
app.conf.update(
    task_ignore_result=True,
    task_publish_retry=False,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_redirect_stdouts=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_channel_error_retry=True,  # Or a worker ends when Redis refuses a write because its disk is full.
)

if settings.BROKER_URL:
    app.conf.update(
        broker_url=settings.BROKER_URL,
        # Without max_retries, a request that starts a job would spend 6 s on connecting to a broker that is away.
        broker_transport_options={"socket_connect_timeout": 1, "socket_timeout": 5, "max_retries": 0},
    )
else:
    folder = settings.DATA_DIR / "messages"
    folder.mkdir(exist_ok=True)
    app.conf.update(
        broker_url="filesystem://localhost",
        broker_transport="labeler.processes.broker:Transport",
        broker_transport_options={
            "data_folder_in": str(folder),
            "data_folder_out": str(folder),
            "polling_interval": 0.1,
        },
    )
