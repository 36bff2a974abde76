"""Headless Chromium on local files, driven through its debugging pipe."""

import json
import os
import signal
import subprocess

# Chromium's own traffic is switched off, and no name resolves.
FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--no-first-run",
    "--no-pings",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]
COMPLAINTS = {"Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"}


class Browser:
    def __init__(self, profile):
        # Chromium reads commands from descriptor 3 and answers on 4.
        line = 'exec timeout 300 chromium "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null'
        self.process = subprocess.Popen(
            ["sh", "-c", line, "sh", *FLAGS, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.unread, self.events, self.count, self.session = b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Log", "Runtime", "Network":
            self.call(f"{domain}.enable")

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            piece = self.process.stdout.read1(1 << 20)
            assert piece, "Chromium has ended"
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.count:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"][
            "value"
        ]

    def resize(self, width):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def seen(self, methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, path):
        """Returns the console's messages, and every address asked for besides the file's."""
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen({"Page.loadEventFired"}):
            self.receive()
        assert self.evaluate("location.href") == path.as_uri()
        asked = [event["request"]["url"] for event in self.seen({"Network.requestWillBeSent"})]
        return self.seen(COMPLAINTS), [url for url in asked if url not in (path.as_uri(), "data:,")]
