import asyncio
import inspect
import json
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from askfirst import Gate, testing
from askfirst.v1 import review_pb2

POLICY = Path(__file__).with_name("policy.toml").read_text()
PATIENCE = 30

for name in [name for name in os.environ if name.startswith("ASKFIRST_")]:
    del os.environ[name]
os.environ["ASKFIRST_BINARY"] = os.environ["BINARY"]


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return value


class Daemon(testing.Daemon):
    """On sockets in its own folder, so that a restart finds its addresses free. `tcp_address` changes each time."""

    def __init__(self):
        super().__init__(POLICY, flags=["--listen", "127.0.0.1:0"])
        self.address, self.review_address = f"unix:{self.folder}/gate.sock", f"unix:{self.folder}/review.sock"

    @property
    def tcp_address(self):
        return re.search(r"agents connect at ((https://)?127\.0\.0\.1:\d+)", self.log)[1]

    def restart(self, policy=POLICY):
        self.stop()
        self.policy_file.write_text(policy)
        self.start()

    def review(self, method, **fields):
        request, response = (getattr(review_pb2, method + part) for part in ("Request", "Response"))
        options = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(self.review_address, options) as channel:
            path = f"/askfirst.v1.ReviewService/{method}"
            rpc = channel.unary_unary(path, request.SerializeToString, response.FromString)
            metadata = [("authorization", f"Bearer {self.review_token}")]
            return rpc(request(**fields), metadata=metadata, timeout=PATIENCE)

    def audit(self, event=None):
        text = "".join(path.read_text() for path in sorted(self.state_dir.glob("audit/*.jsonl")))
        # The last line may be half written.
        return [line for line in map(json.loads, text.split("\n")[:-1]) if event in (None, line["event"])]

    def pending(self):
        return list(self.review("ListApprovals").approvals)

    def asked(self):
        return until(self.pending)[0]

    def answer(self, approve=True, **fields):
        approval = self.asked()
        self.review("ResolveApproval", id=approval.id, revision=approval.revision, approve=approve, **fields)
        return approval


@pytest.fixture(name="until")
def until_fixture():
    return until


@pytest.fixture
def daemon():
    with Daemon() as daemon:
        daemon.start()
        yield daemon


@pytest.fixture
def gate(daemon):
    with Gate(daemon.address, agent="tester", timeout=PATIENCE) as gate:
        yield gate


@pytest.fixture
def reviewer(daemon):
    return daemon.reviewer


@pytest.fixture
def background():
    pool = ThreadPoolExecutor(4)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture(params=["sync", "async"])
def style(request):
    return Style(request.param == "async")


class Style:
    """Lets one test drive a method or its asyncio twin."""

    def __init__(self, is_async):
        self.is_async = is_async

    def method(self, gate, name):
        if not self.is_async:
            return getattr(gate, name)
        return lambda *args, **kwargs: asyncio.run(getattr(gate, f"a{name}")(*args, **kwargs))

    def tool(self, decorator, body):
        if not self.is_async:
            return decorator(body)

        async def tool(*args, **kwargs):
            return body(*args, **kwargs)

        tool.__name__, tool.__signature__ = body.__name__, inspect.signature(body)
        guarded = decorator(tool)
        assert inspect.iscoroutinefunction(guarded)
        return lambda *args, **kwargs: asyncio.run(guarded(*args, **kwargs))


@pytest.fixture
def stand_in():
    """A server that gives the answers that the real daemon never would, and records metadata."""
    seen, servers = [], []

    def serve(**answers):
        def handler(answer):
            def respond(_, context):
                seen.append(dict(context.invocation_metadata()))
                return answer.SerializeToString()

            return grpc.unary_unary_rpc_method_handler(respond)

        handlers = {method: handler(answer) for method, answer in answers.items()}
        server = grpc.server(ThreadPoolExecutor(1))
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("askfirst.v1.GateService", handlers)])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        servers.append(server)
        return Gate(f"127.0.0.1:{port}"), seen

    yield serve
    for server in servers:
        server.stop(0).wait()
