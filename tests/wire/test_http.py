"""The protocol below the operations."""

import gzip
import json
import socket
import zlib
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

import pytest

from tests.support.requests import item, table
from tests.support.server import target

LIST = {"X-Amz-Target": target("ListTables")}


def exchange(server, data):
    """All that the server says to some bytes, once we have finished sending."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
        return b"".join(iter(lambda: connection.recv(65536), b""))


def raw(operation, request, more=""):
    body = json.dumps(request)
    head = (
        f"POST / HTTP/1.1\r\nX-Amz-Target: {target(operation)}\r\nContent-Length: {len(body)}\r\n"
    )
    return f"{head}{more}\r\n{body}".encode()


def test_every_answer_has_its_own_request_id_and_a_checksum(server):
    answers = [server.http("POST", "/", body, LIST) for body in ("{}", "{}", "{")]
    assert len({response.getheader("x-amzn-RequestId") for response, _ in answers}) == 3
    for response, body in answers:
        assert response.getheader("Content-Type") == "application/x-amz-json-1.0"
        assert response.getheader("x-amz-crc32") == str(zlib.crc32(body))


def test_every_answer_has_the_machines_date_whatever_the_servers_clock(server):
    server.advance(86_400)
    for path, body in (("/", "{}"), ("/", "{"), ("/_thermo/nothing", "")):
        date = parsedate_to_datetime(server.http("POST", path, body, LIST)[0].getheader("Date"))
        assert abs(date - datetime.now(UTC)) < timedelta(minutes=1)


@pytest.mark.parametrize(
    ("accepted", "pad_bytes", "coding"),
    [
        ("gzip", 5000, "gzip"),
        ("br, deflate, GZIP;q=0.5", 5000, "gzip"),
        ("gzip; q=0.0, deflate", 5000, "deflate"),
        ("gzip;q=0", 5000, None),
        ("identity", 5000, None),
        ("", 5000, None),
        ("gzip", 10, None),
    ],
)
def test_a_large_answer_is_compressed_when_asked(server, accepted, pad_bytes, coding):
    stored = item(id="a", pad="x" * pad_bytes)
    server.call("CreateTable", **table())
    server.call("PutItem", TableName="orders", Item=stored)
    request = json.dumps({"TableName": "orders", "Key": item(id="a")})
    headers = {"X-Amz-Target": target("GetItem"), "Accept-Encoding": accepted}
    response, body = server.http("POST", "/", request, headers)
    assert response.getheader("Content-Encoding") == coding
    assert response.getheader("x-amz-crc32") == str(zlib.crc32(body))
    decompress = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}[coding]
    assert json.loads(decompress(body)) == {"Item": stored}


def test_a_repeated_header_counts_each_time_against_the_limit(server):
    assert b" 200 OK" in exchange(server, raw("ListTables", {}, "A: b\r\n" * 98))
    assert b"100 in number" in exchange(server, raw("ListTables", {}, "A: b\r\n" * 99))


@pytest.mark.parametrize(
    ("body", "headers", "error"),
    [
        (b"", LIST, "SerializationException"),
        (b"[]", LIST, "SerializationException"),
        (b"null", LIST, "SerializationException"),
        (b'{"Limit": "1"}', LIST, "SerializationException"),
        (b'{"ExclusiveStartTableName": "\xff\xff\xff"}', LIST, "SerializationException"),
        (b'{"a":' * 100_000, LIST, "SerializationException"),
        (b"{}", LIST | {"Content-Encoding": "gzip"}, "SerializationException"),
        (b"{}", {}, "UnknownOperationException"),
        (b"{}", {"X-Amz-Target": target("Fly")}, "UnknownOperationException"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_request_gets_a_400(server, body, headers, error):
    response, answer = server.http("POST", "/", body, headers)
    assert (response.status, json.loads(answer)["__type"]) == (
        400,
        f"com.amazon.coral.service#{error}",
    )


def test_gzip_and_chunked_bodies_are_read(server):
    zipped = server.http("POST", "/", gzip.compress(b"{}"), LIST | {"Content-Encoding": "gzip"})
    chunked = server.http("POST", "/", iter([b"{", b"}"]), LIST)
    assert zipped[1] == chunked[1] == b'{"TableNames":[]}'


def test_a_body_over_16_megabytes_is_refused_however_it_comes(server):
    large = b" " * (16 * 1024 * 1024 - 1) + b"{}"
    assert server.http("POST", "/", large[1:], LIST)[0].status == 200
    for body, more in [
        (large, {}),
        (iter([large]), {}),
        (gzip.compress(large), {"Content-Encoding": "gzip"}),
    ]:
        assert server.http("POST", "/", body, LIST | more)[0].status == 413


@pytest.mark.parametrize(
    "data",
    [b"\x16\x03\x01 not HTTP\r\n\r\n", b"GET / HTTP/1.1\r\nX: " + b"x" * 1_000_000],
    ids=["tls", "endless"],
)
def test_what_is_not_http_is_refused(server, data):
    assert exchange(server, data).startswith(b"HTTP/1.1 400 ")


def test_an_offer_of_http_2_is_passed_over(server):
    offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n"
    assert exchange(server, raw("ListTables", {}, offer) * 2).count(b'{"TableNames":[]}') == 2


def test_pipelined_requests_are_answered_in_order(server):
    server.call("CreateTable", **table())
    put = raw("PutItem", {"TableName": "orders", "Item": item(id="a")})
    get = raw("GetItem", {"TableName": "orders", "Key": item(id="a")}, "Connection: close\r\n")
    _, first, second = exchange(server, put + get).split(b"HTTP/1.1 200 OK")
    assert first.endswith(b"{}")
    assert second.endswith(b'{"Item":{"id":{"S":"a"}}}')


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8000"}, 200),
        ({"Host": "host.docker.internal:8000"}, 200),
        ({"Host": "[::1]:8000", "Origin": "http://[::1]:8000"}, 200),
        ({"Host": "rebound.example:8000"}, 403),
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_web_pages_cannot_reach_the_data_or_the_controls(server, headers, status):
    assert server.http("POST", "/", "{}", LIST | headers)[0].status == status
    assert (
        server.http("POST", "/_thermo/clock/advance", '{"seconds": 0}', headers)[0].status == status
    )


def test_listed_origins_and_hosts_are_let_in(start_server):
    server = start_server(
        "--in-memory", "-cors", "http://a.example, http://b.example", "--allow-host", "db"
    )
    page = {"Origin": "http://b.example", "Host": "db:8000"}
    preflight, _ = server.http(
        "OPTIONS", "/", None, page | {"Access-Control-Request-Headers": "x-amz-target"}
    )
    assert preflight.getheader("Access-Control-Allow-Headers") == "x-amz-target"
    for response in (preflight, server.http("POST", "/", "{}", LIST | page)[0]):
        assert (response.status, response.getheader("Access-Control-Allow-Origin")) == (
            200,
            "http://b.example",
        )
    assert server.http("POST", "/", "{}", LIST | {"Origin": "http://c.example"})[0].status == 403


def test_no_auth_lets_in_containers_names_but_no_public_one(start_server):
    server = start_server("--in-memory", "--no-auth")
    hosts = ("dynamodb:8000", "db.dev.svc.cluster.local", "rebound.example:8000")
    statuses = [server.http("POST", "/", "{}", LIST | {"Host": host})[0].status for host in hosts]
    assert statuses == [200, 200, 403]
