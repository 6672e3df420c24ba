"""A real daemon, a reviewer, and one tool that records whether its body ran."""

import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from askfirst import Gate, testing

ALLOW = 'allowed_tools = ["save"]\n'
DENY = '[[rule]]\nid = "no"\neffect = "deny"\ntools = ["save"]\nreason = "Saving is closed today."\n'
ASK = '[tools]\nsave = "critical"\n'
EXTERNAL = '[tools]\nsave = { risk = "low", external = true }\n'
REWRITE = ALLOW + '[[rewrite]]\nid = "safe"\ntools = ["save"]\nset = { path = "safe.txt" }\nremove = ["mode"]\n'
EMAIL = "ada@example.com"


def guard(stage, effect):
    return ALLOW + f'[[guard]]\nid = "pii"\non = ["{stage}"]\ndetect = ["email"]\neffect = "{effect}"\n'


def deny_if(condition):
    return ALLOW + DENY + condition + "\n"


def arguments_of(approval):
    return approval["call"]["arguments"]


def until(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


class Daemon(testing.Daemon):
    def __init__(self):
        super().__init__("# as started\n" + ALLOW, binary=os.environ["BINARY"])

    def start(self):
        # Another process may have taken the last ports.
        self.address = self.review_address = "127.0.0.1:0"
        super().start()

    def load(self, policy):
        with Gate(self.address, token="") as gate:
            before = gate.describe().policy_version
            draft = self.policy_file.with_suffix(".new")
            draft.write_text(policy)
            draft.replace(self.policy_file)
            self.process.send_signal(signal.SIGHUP)
            until(lambda: gate.describe().policy_version != before)

    def approvals(self, *arguments):
        command = [self.binary, "approvals", "--json", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=self.environment, timeout=30, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def outcomes(self):
        text = "".join(path.read_text() for path in sorted(self.state_dir.glob("audit/*.jsonl")))
        # The last line may be half written.
        return [line["result"] for line in map(json.loads, text.split("\n")[:-1]) if line["event"] == "outcome"]

    @contextmanager
    def review(self, *answers, meanwhile=lambda: None):
        """Gives each answer, such as `["deny", "--reason", "no"]`, to the next request. Yields the requests."""
        seen = []

        def review():
            for verb, *options in answers:
                seen.append(until(lambda: self.approvals("list"))[0])
                try:
                    meanwhile()
                finally:
                    self.approvals(verb, seen[-1]["id"], *options)

        with ThreadPoolExecutor(1) as pool:
            reviewing = pool.submit(review)
            yield seen
            reviewing.result()


class Scene:
    """The model makes `calls`, one a turn, and then says `answer`. A driver plays that in one framework."""

    def __init__(self, gate, driver=None):
        self.gate, self.driver, self.options = gate, driver, {}
        self.calls = [("save", {"path": "notes.txt"})]
        self.prompt, self.answer, self.result = "Save it.", "All done.", "saved-ok"
        # What the model says beside each call.
        self.aside = None
        self.after_start = self.after_tool = lambda: None
        self.ran = []
        # A test's own tool, in place of the usual one.
        self.function = None
        # Everything that the model was sent, as text.
        self.heard = ""

    def tool(self, *, is_async=False):
        if self.function is not None:
            return self.function

        def body(path, mode):
            self.ran.append((path, mode))
            self.after_tool()
            if isinstance(self.result, Exception):
                raise self.result
            return self.result

        def save(path: str = "default.txt", mode: str = "keep") -> str:
            """Saves a file."""
            return body(path, mode)

        async def asave(path: str = "default.txt", mode: str = "keep") -> str:
            """Saves a file."""
            return body(path, mode)

        asave.__name__ = "save"
        return asave if is_async else save

    def hear(self, messages):
        self.heard += repr(messages)

    def play(self):
        """What the application gets."""
        return str(self.driver(self))

    def outcome(self):
        """The same, or the error, since frameworks differ in how they report a stopped run."""
        try:
            return self.play()
        except Exception as error:
            return f"{type(error).__name__}: {error}"
