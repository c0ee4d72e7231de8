"""Drive Firefox through Marionette, its own remote control: Playwright cannot drive Debian's build."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

# Port 0 lets the system choose. Without DNS, Firefox's own services stay off the network.
PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True}


class Firefox:
    def __init__(self, stream):
        self.stream = stream
        self._receive()
        self.send("WebDriver:NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(length)))

    def send(self, command, **parameters):
        body = json.dumps([0, 0, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(body), body))
        self.stream.flush()
        *_, error, result = self._receive()
        assert not error, error
        return result.get("value") if isinstance(result, dict) else result

    def read(self, expression, when="true"):
        """The expression's value, once the page has settled and `when` holds."""
        script = f"""const [done] = arguments;
            const ready = () => document.body.ariaBusy === "false" && ({when});
            const look = () => ready() ? done({expression}) : setTimeout(look, 20);
            look();"""
        return self.send("WebDriver:ExecuteAsyncScript", script=script, args=[])

    def press(self, selector, keys):
        (element,) = self.send("WebDriver:FindElement", using="css selector", value=selector).values()
        self.send("WebDriver:ElementSendKeys", id=element, text=keys)


@contextmanager
def launch(program, profile):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + 120
            while not (port.exists() and port.read_text()):
                assert process.poll() is None, "Firefox ended"
                assert time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            with (
                socket.create_connection(("127.0.0.1", int(port.read_text())), 120) as link,
                link.makefile("rwb") as stream,
            ):
                yield Firefox(stream)
        finally:
            process.terminate()
