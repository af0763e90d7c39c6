import psutil
import requests
from playwright.sync_api import expect

from tests.support import factories
from tests.support.processes import CHECKOUT, Serve, wait_for


def test_the_wheel_serves_pages_and_runs_jobs(wheel_env, installation, browse):
    with Serve(env=installation | wheel_env, program=["plumbline"]) as server:
        for child in psutil.Process(server.process.pid).children():
            assert str(CHECKOUT) not in child.environ()["PYTHONPATH"]
        page = browse(server, None, server.process.stdout.readline().split()[-1])
        page.get_by_label("Username").fill("admin")
        page.get_by_label("Password").fill(factories.PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="Synthetic mill")).to_be_visible()

        wait_for(lambda: page.request.get(f"{server.url}/api/projects/demo/").json()["images"])

        page.goto(f"{server.url}/p/demo/label/")
        expect(page.locator("#frame")).to_be_visible()
        assert requests.get(f"{server.url}/static/css/base.css").ok
        wait_for(lambda: requests.get(f"{server.url}/readyz").ok)
