"""Drives headless Chromium with real mouse and key events, through the DevTools protocol on a pair of pipes."""
import base64
import contextlib
import json
import os
import select
import signal
import subprocess

from harness import TIMEOUT

# Chromium takes commands on descriptor 3 and answers on 4. Its sandbox does not start as root, or in most containers.
LAUNCH = """exec chromium --headless --no-sandbox --disable-gpu --disable-dev-shm-usage --remote-debugging-pipe \
    --disable-background-networking --disable-component-update --no-first-run --host-resolver-rules='MAP * ~NOTFOUND' \
    --window-size=1300,1000 --user-data-dir="$0" about:blank 3<&0 4>&1 </dev/null >/dev/null 2>&1"""


class Browser:
    def __init__(self, process):
        self.process, self.unread, self.events, self.calls, self.tab = process, b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.tab = {"sessionId": self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "Chromium does not answer"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.tab}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path):
        self.events.clear()
        loader = self.call("Page.navigate", url=path.as_uri())["loaderId"]
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        while not any((event["name"], event["loaderId"]) == ("load", loader)
                      for event in self.seen("Page.lifecycleEvent")):
            self.receive()

    def complaints(self):
        """Uncaught errors, and what the page's policy has refused."""
        self.evaluate("0")
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")

    def requests(self):
        return [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def ask(self, selector, question):
        return self.evaluate(f"(it => {question})(document.querySelector({json.dumps(selector)}))")

    def text(self, selector):
        """What can be seen of it, once the page has been drawn again."""
        self.evaluate("new Promise(requestAnimationFrame)")
        return self.ask(selector, "it.checkVisibility() ? it.innerText : ''")

    def mouse(self, kind, selector, across, down, **more):
        """`across` is a share of the element's width, and `down` is in pixels."""
        box = self.ask(selector, f"(scrollBy(0, it.getBoundingClientRect().top + {down} - innerHeight / 2), "
                                 "it.getBoundingClientRect().toJSON())")
        self.call("Input.dispatchMouseEvent", type=kind, x=box["x"] + across * box["width"], y=box["y"] + down, **more)

    def hover(self, selector, across, down):
        self.mouse("mouseMoved", selector, across, down)

    def drag(self, selector, start, end, down):
        for kind, across in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.mouse(kind, selector, across, down, button="left", clickCount=1)

    def click(self, selector, across=0.5, down=6):
        self.drag(selector, across, across, down)

    def type(self, selector, text):
        """In place of what is there."""
        self.click(selector, across=0.1)
        self.ask(selector, "it.select()")
        self.call("Input.insertText", text=text)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot", captureBeyondViewport=True)["data"])


@contextlib.contextmanager
def chromium(folder):
    with subprocess.Popen(["sh", "-c", LAUNCH, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          env={**os.environ, "HOME": str(folder)}, start_new_session=True) as process:
        try:
            yield Browser(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
