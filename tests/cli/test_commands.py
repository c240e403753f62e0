import json
import socket

import pytest

from tests.support.requests import index, item, table
from tests.support.server import Refused, run_command


def assert_one_line(done, message):
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("serve --prot 1", "No such option"),
        ("serve --port 70000", "70000 is not in the range"),
        ("serve --capacity maybe", "'maybe' is not one of 'real', 'off'"),
        ("serve --clock fast", "Give real, manual, or a speed"),
        (
            "serve --set limit.scale=1",
            "There is no setting 'limit.scale'. Did you mean limits.scale?",
        ),
        ("serve --set limits.scale", "--set takes NAME=VALUE"),
        ("serve --set adaptive.enabled=2", "adaptive.enabled must be true or false"),
        ("serve --in-memory --data here", "only one of --in-memory, --data"),
        ("serve --port 0 --data /dev/null/data", "Cannot keep data in /dev/null/data"),
        ("serve --host 0.0.0.0 --port 0", "or --no-auth"),
        ("index", "Missing argument"),
        ("clock advance soon", "'soon' is not a duration"),
        ("clock advance -5m", "'-5m' is not a duration"),
        ("status --endpoint ftp://127.0.0.1", "--endpoint takes a URL"),
        ("fly", "No such command"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(arguments, message, tmp_path):
    assert_one_line(run_command(*arguments.split(), cwd=tmp_path), message)
    assert list(tmp_path.iterdir()) == []


def test_a_busy_port_and_a_busy_folder(start_server, tmp_path):
    server = start_server("--data", tmp_path)
    assert_one_line(
        run_command("serve", "--in-memory", "--port", str(server.port)), "is already in use"
    )
    assert_one_line(
        run_command("serve", "--data", tmp_path, "--port", "0"), "in use by another server"
    )


def test_no_server_and_no_table(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{unused.getsockname()[1]}"
        assert_one_line(
            run_command("status", "--endpoint", endpoint), f"No server answers at {endpoint}"
        )
    assert_one_line(
        run_command("status", "a\n/b", "--endpoint", server.url), r"There is no table 'a\n/b'"
    )


def test_dynamodb_locals_flags_need_only_another_program_name(start_server, tmp_path):
    start_server("-inMemory", "-sharedDb", command=["-port", "0"], cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []
    start_server("-port", "0", "-cors", "*", command=["-dbPath", "."], cwd=tmp_path)
    assert (tmp_path / "thermodynamo.sqlite3").exists()


def test_settings_changes_a_single_servers_values_and_puts_them_back(server, request):
    change = ("settings", "--set", "index.delay=2s")
    if "postgres" in request.node.name:
        refused = run_command(*change, "--endpoint", server.url)
        assert "all routers must have the same" in refused.stderr
        return
    assert server.command(*change).startswith("index.delay = 2")
    assert "index.delay = 2" in server.command("settings")
    after = server.command("settings", "--reset")
    assert "index.delay = 0" in after
    assert "limits.scale = 1000" in after


def test_settings_gives_the_defaults_or_a_servers_values(server):
    def scale(printed):
        return next(
            each for each in json.loads(printed)["settings"] if each["name"] == "limits.scale"
        )

    assert scale(run_command("settings", "--json").stdout)["value"] == 1
    assert scale(server.command("settings", "--json"))["value"] == 1000
    assert "limits.scale = 1000  (default 1; documented)" in server.command("settings")


def test_status_has_a_bar_for_each_partition_and_shows_keys_as_text(start_server):
    server = start_server("--in-memory", "--clock", "manual", "--set", "limits.scale=0.01")
    assert "No tables yet" in server.command("status")
    server.call("CreateTable", **table())
    for _ in range(5):
        server.call("PutItem", TableName="orders", Item=item(id="[red]\x1b[2J\n\x9b\u202e:smile:"))
    shown = server.command("status", "orders")
    assert shown.count("write ░░░░░░░░░░░░   0%") == 3
    assert shown.count("write ██████░░░░░░  50%") == 1
    assert r'id="[red]\u001b[2J\n\x9b\u202e:smile:"' in shown


def test_status_sums_up_many_partitions(server):
    server.call("CreateTable", **table("id", (1, 40_000)))
    server.call("PutItem", TableName="orders", Item=item(id="a"))
    shown = server.command("status")
    assert (shown.count("·"), shown.count("▁"), shown.count("write ")) == (39, 1, 1)


def test_status_puts_trouble_first_even_if_it_is_only_an_indexs_reads(server):
    server.call("CreateTable", **table(name="calm"))
    server.call("CreateTable", **table("id", (1, 500), gsi=[index("by_tag", "tag", (1, 500))]))
    server.call("PutItem", TableName="orders", Item=item(id="a", tag="t", pad="x" * 400_000))
    with pytest.raises(Refused):
        [server.call("Scan", TableName="orders", IndexName="by_tag") for _ in range(10)]
    headings = [
        line.split()
        for line in server.command("status").splitlines()
        if " KB  " in line or " 0 B" in line
    ]
    assert [(words[0], words[-2]) for words in headings] == [
        ("orders", "THROTTLING"),
        ("index", "THROTTLING"),
        ("calm", "0"),
    ]
