"""What LSP's base protocol and JSON-RPC ask of a server that gets a bad message."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from omp_lsp.server.protocol.framing import LONGEST_HEADER, BrokenFrame, FrameReader
from tests.server.client import Client, ResponseError

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD = -32700, -32600, -32601
ASK = {"jsonrpc": "2.0", "id": "x", "method": "omp-lsp/kernels"}


def framed(body, header=b"Content-Length: %d\r\n\r\n"):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return header % len(data) + data


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Client(tmp_path_factory.mktemp("protocol")) as client:
        yield client
    assert "Internal error" not in client.log()


BAD = {
    "no length": (b"Content-Type: text/plain\r\n\r\n{}", None, PARSE_ERROR),
    "no header": (json.dumps(ASK).encode(), None, PARSE_ERROR),
    "a length that is no number": (b"Content-Length: -2\r\n\r\n{}", None, PARSE_ERROR),
    "a huge length": (b"Content-Length: 99999999999999\r\n\r\n{}", None, PARSE_ERROR),
    "an endless header": (b"x" * (2 * LONGEST_HEADER), None, PARSE_ERROR),
    "another charset": (
        framed(ASK, b"Content-Length: %d\r\nContent-Type: a/b; charset=utf-16\r\n\r\n"),
        None,
        PARSE_ERROR,
    ),
    "an empty body": (framed(b""), None, PARSE_ERROR),
    "invalid JSON": (framed(b"{oops"), None, PARSE_ERROR),
    "invalid UTF-8": (framed(b'"\xff"'), None, PARSE_ERROR),
    "NaN": (framed(b"NaN"), None, PARSE_ERROR),
    "deep nesting": (framed(b"[" * 100_000), None, PARSE_ERROR),
    "a batch": (framed([ASK]), None, INVALID_REQUEST),
    "a number": (framed(1), None, INVALID_REQUEST),
    "no version": (framed({"id": "x", "method": "shutdown"}), "x", INVALID_REQUEST),
    "another version": (framed(ASK | {"jsonrpc": "1.0"}), "x", INVALID_REQUEST),
    "no method": (framed({"jsonrpc": "2.0", "id": "x"}), "x", INVALID_REQUEST),
    "a number as the method": (framed(ASK | {"method": 1}), "x", INVALID_REQUEST),
    "a list as the ID": (framed(ASK | {"id": [1]}), None, INVALID_REQUEST),
    "a string as the parameters": (framed(ASK | {"params": "a"}), "x", INVALID_REQUEST),
    "a notification with an ID": (framed(ASK | {"method": "exit"}), "x", NO_SUCH_METHOD),
    "a second initialize": (
        framed(ASK | {"method": "initialize", "params": {"capabilities": {}}}),
        "x",
        INVALID_REQUEST,
    ),
}


@pytest.mark.parametrize(("data", "request_id", "code"), BAD.values(), ids=BAD)
def test_a_bad_message_gets_its_error_and_the_next_its_answer(client, data, request_id, code):
    client.write(data)
    assert client.kernels() == []
    with pytest.raises(ResponseError) as refusal:
        client.answer(request_id)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    "data",
    [
        framed(ASK, b"content-length:%d\r\n\r\n"),
        framed(ASK, b"Content-Type: a/b; charset=utf8\r\nContent-Length: %d\r\n\r\n"),
        framed(ASK | {"params": {"jsonrpc": "2.0", "id": 1, "method": "textDocument/hover"}}),
    ],
)
def test_what_the_protocol_allows_is_answered(client, data):
    client.write(data)
    assert client.answer("x") == []


_BODIES = st.text(max_size=40).map(
    lambda text: json.dumps([text, "Content-Length: 1\r\n"]).encode()
)
_BROKEN = st.sampled_from([b"", b"X: y\r\n\r\n", b"Content-Length: many\r\n\r\n"])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.none() | _BROKEN, _BODIES), max_size=6), st.integers(1, 90))
def test_every_good_message_is_found_however_the_bytes_arrive(messages, step):
    data = b"".join(framed(body) if bad is None else bad + body for bad, body in messages)
    reader = FrameReader()
    frames = [f for at in range(0, len(data), step) for f in reader.feed(data[at : at + step])]
    good = [frame for frame in frames if not isinstance(frame, BrokenFrame)]
    assert good == [body for bad, body in messages if bad is None]
    assert (good == frames) == all(bad is None for bad, _ in messages)
