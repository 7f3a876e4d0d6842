"""Headless Chromium, driven through its debugging pipe."""

import json
import subprocess
from contextlib import contextmanager

OPTIONS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--remote-debugging-pipe",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    def __init__(self, process, folder):
        self.process, self.folder, self.events = process, folder, []
        self._count, self._unread, self._session = 0, b"", {}
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.send(f"{domain}.enable")

    def send(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params} | self._session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self._receive()).get("id") != self._count:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, html):
        path, self.events = self.folder / f"page-{self._count}.html", []
        path.write_text(html, encoding="utf-8")
        self.send("Page.navigate", url=path.as_uri())
        while not self.happened("Page.loadEventFired"):
            self.events.append(self._receive())

    def run(self, function, *arguments):
        call = f"({function})(...JSON.parse({json.dumps(json.dumps(arguments))}))"
        reply = self.send("Runtime.evaluate", expression=call, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def press(self, key, code):
        for kind in ("keyDown", "keyUp"):
            text = {"text": "\r"} if key == "Enter" and kind == "keyDown" else {}
            self.send("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code, **text)

    def happened(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def assert_quiet(self):
        """The page asked for nothing but itself, and had no error or dialog."""
        urls = [each["request"]["url"] for each in self.happened("Network.requestWillBeSent")]
        assert [url for url in urls[1:] if not url.startswith("data:")] == []
        assert (
            self.happened("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening") == []
        )

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium has ended"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextmanager
def started(folder):
    # Chromium reads commands from descriptor 3, and writes replies to 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *OPTIONS]
    command.append(f"--user-data-dir={folder / 'profile'}")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process, folder)
        finally:
            process.terminate()
