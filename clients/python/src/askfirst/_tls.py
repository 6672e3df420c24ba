"""Whom a connection to an https address trusts, and which certificate it shows."""

from __future__ import annotations

import os
import ssl
from pathlib import Path
from typing import NamedTuple

import grpc

File = str | os.PathLike[str] | None


class TlsFiles(NamedTuple):
    """Paths of PEM files. None takes the environment's, and "" takes none."""

    ca_cert: File = None
    client_cert: File = None
    client_key: File = None


def credentials(given: TlsFiles) -> grpc.ChannelCredentials:
    """Checks the files first: grpcio reports a bad one as a daemon that is down, and takes an empty one for none."""
    ca_cert, client_cert, client_key = (
        os.environ.get(_variable(name), "") if path is None else os.fspath(path)
        for name, path in given._asdict().items()
    )
    if bool(client_cert) != bool(client_key):
        raise ValueError(f"{_label('client_cert')} and {_label('client_key')} go together: set both")
    authorities = _authorities(ca_cert) if ca_cert else _system_authorities()
    if not client_cert:
        return grpc.ssl_channel_credentials(authorities)
    chain, key = _read("client_cert", client_cert), _read("client_key", client_key)
    try:
        # With no password given, OpenSSL would prompt for one.
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_cert_chain(client_cert, client_key, password="")
    except OSError as error:
        raise ValueError(
            f"{_label('client_cert')} and {_label('client_key')} must be a PEM certificate and its unencrypted key"
        ) from error
    return grpc.ssl_channel_credentials(authorities, key, chain)


def _authorities(path: str) -> bytes:
    content = _read("ca_cert", path)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=content.decode("ascii", "ignore"))
    except (ssl.SSLError, ValueError) as error:
        raise ValueError(f"{_label('ca_cert')} must name a file of PEM certificates") from error
    return content


def _system_authorities() -> bytes:
    """Left to itself, grpcio trusts a list of its own, which lacks any authority that an operator has installed."""
    context = ssl.create_default_context()
    # OpenSSL reads its folder only on demand.
    if not context.get_ca_certs() and (folder := ssl.get_default_verify_paths().capath):
        for file in filter(Path.is_file, Path(folder).glob("*.[0-9]")):
            context.load_verify_locations(file)
    if not (certificates := context.get_ca_certs(binary_form=True)):
        raise ValueError(f"this system has no certificate authorities: set {_label('ca_cert')}")
    return "".join(map(ssl.DER_cert_to_PEM_cert, certificates)).encode()


def _read(name: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        # Not the path, which may be a key given by mistake.
        raise ValueError(f"cannot read the file that {_label(name)} names: {error.strerror}") from None


def _variable(name: str) -> str:
    return f"ASKFIRST_{name.upper()}"


def _label(name: str) -> str:
    return f"{name} ({_variable(name)})"
