import asyncio
import contextlib
import subprocess

import pytest
from askfirst import Gate, GateError, Reviewer, Verdict, _waiting
from conftest import PATIENCE


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A folder with the authorities `ca` and `other`, and the certificates that they signed."""
    folder = tmp_path_factory.mktemp("pem")
    for name, signer in {"ca": None, "other": None, "server": "ca", "client": "ca", "stranger": "other"}.items():
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
        command += f" -subj /CN={name} -keyout {name}.key -out {name}.crt"
        if signer:
            command += f" -CA {signer}.crt -CAkey {signer}.key -addext basicConstraints=CA:FALSE"
            command += " -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "empty").touch()
    return folder


@pytest.fixture
def serve(daemon, pem, monkeypatch):
    monkeypatch.setattr(_waiting, "CONNECT_SECONDS", 0)

    def serve(*, mutual=False):
        for flag in ("--tls", "--review-tls"):
            daemon.flags += [f"{flag}-cert", pem / "server.crt", f"{flag}-key", pem / "server.key"]
            daemon.flags += [f"{flag}-client-ca", pem / "ca.crt"] if mutual else []
        daemon.address = daemon.review_address = "127.0.0.1:0"
        daemon.restart()
        return daemon.tcp_address

    return serve


def identity(pem, name):
    return {"client_cert": pem / f"{name}.crt", "client_key": pem / f"{name}.key"}


def runs(address, **options):
    ran = []
    with Gate(address, **options) as gate, contextlib.suppress(GateError):
        gate.guard(lambda: ran.append(1), name="read")()
    return bool(ran)


def test_only_a_daemon_with_the_right_authority_and_name_is_believed(serve, pem):
    address = serve()
    assert runs(address, ca_cert=pem / "ca.crt")
    assert not runs(address, ca_cert=pem / "other.crt")
    assert not runs(address)
    assert not runs(address.replace("127.0.0.1", "localhost"), ca_cert=pem / "ca.crt")
    assert not runs(address.removeprefix("https://"))


def test_the_systems_authorities_count_unless_others_are_named(serve, pem, monkeypatch, tmp_path):
    address = serve()
    monkeypatch.setenv("SSL_CERT_FILE", str(pem / "ca.crt"))
    assert runs(address)
    assert not runs(address, ca_cert=pem / "other.crt")

    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with pytest.raises(ValueError, match="no certificate authorities"):
        Gate(address)
    (tmp_path / "0123abcd.0").symlink_to(pem / "ca.crt")
    assert runs(address)


def test_https_never_falls_back_to_plain_text(daemon, pem):
    assert runs(daemon.tcp_address)
    gate = Gate(f"https://{daemon.tcp_address}", ca_cert=pem / "ca.crt", timeout=0)
    with gate, pytest.raises(GateError, match="trusts the other's certificate"):
        gate.check("read")


def test_mutual_tls_needs_a_certificate_from_the_daemons_authority(serve, pem, monkeypatch):
    address = serve(mutual=True)
    monkeypatch.setenv("ASKFIRST_CA_CERT", str(pem / "ca.crt"))
    assert not runs(address)
    for name, path in identity(pem, "client").items():
        monkeypatch.setenv(f"ASKFIRST_{name.upper()}", str(path))
    assert runs(address)
    assert not runs(address, **identity(pem, "stranger"))


def test_a_reviewer_answers_over_mutual_tls(serve, daemon, pem, background):
    files = {"ca_cert": pem / "ca.crt", **identity(pem, "client")}
    address = serve(mutual=True)
    reviewer = Reviewer(daemon.review_address, token=daemon.review_token, **files)
    with reviewer, Gate(address, timeout=PATIENCE, **files) as gate:
        background(reviewer.run, lambda _: True)
        assert asyncio.run(gate.acheck("deploy")).verdict is Verdict.ALLOW


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"client_cert": "client.crt"}, "go together"),
        ({"client_key": "client.key"}, "go together"),
        ({"ca_cert": "missing"}, "cannot read.*ASKFIRST_CA_CERT"),
        ({"ca_cert": "empty"}, "ASKFIRST_CA_CERT.*PEM certificates"),
        ({"ca_cert": "ca.key"}, "ASKFIRST_CA_CERT.*PEM certificates"),
        ({"client_cert": "client.crt", "client_key": "missing"}, "cannot read.*ASKFIRST_CLIENT_KEY"),
        ({"client_cert": "client.crt", "client_key": "stranger.key"}, "its unencrypted key"),
        ({"client_cert": "empty", "client_key": "empty"}, "its unencrypted key"),
    ],
)
def test_unusable_files_are_refused_at_once(pem, files, message):
    with pytest.raises(ValueError, match=message):
        Gate("https://127.0.0.1:1", **{name: pem / file for name, file in ({"ca_cert": "ca.crt"} | files).items()})


def test_a_plain_address_refuses_tls_arguments_and_ignores_the_variables(daemon, pem, monkeypatch):
    with pytest.raises(ValueError, match="https://"):
        Gate(daemon.tcp_address, ca_cert=pem / "ca.crt")
    monkeypatch.setenv("ASKFIRST_CA_CERT", str(pem / "ca.crt"))
    assert runs(daemon.address)
