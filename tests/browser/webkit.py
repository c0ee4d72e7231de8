"""Drive WebKitGTK through its WebDriver, on a screen of its own: it has no headless mode."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection

from tests.browser.firefox import Firefox

PATHS = {
    "Navigate": "url",
    "Back": "back",
    "ExecuteAsyncScript": "execute/async",
    "FindElement": "element",
    "ElementSendKeys": "element/{id}/value",
}


class WebKit(Firefox):
    """Marionette's commands are WebDriver's, so only the way to send them differs."""

    def __init__(self, port):
        self.port = port
        self.session = "/session/" + self.request("POST", "/session", {"capabilities": {}})["sessionId"]

    def request(self, method, path, body):
        link = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            link.request(method, path, json.dumps(body))
            response = link.getresponse()
            value = json.load(response)["value"]
        finally:
            link.close()
        assert response.status == 200, value
        return value

    def send(self, command, **parameters):
        path = PATHS[command.removeprefix("WebDriver:")].format_map(parameters)
        return self.request("POST", f"{self.session}/{path}", parameters)


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def launch(program, home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with running(
        ["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True
    ) as screen:
        env = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}", "HOME": str(home)}
        with running([program, f"--port={port}"], env=env):
            deadline = time.monotonic() + 60
            while True:
                try:
                    webkit = WebKit(port)
                    break
                except ConnectionRefusedError:
                    assert time.monotonic() < deadline, "WebKit did not start"
                    time.sleep(0.1)
            try:
                yield webkit
            finally:
                webkit.request("DELETE", webkit.session, {})
