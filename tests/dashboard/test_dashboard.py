"""The dashboard in Chromium, against a real server."""

import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.requests import index, item, table
from tests.support.server import Refused, Server

OPTIONS = ("--in-memory", "--clock", "manual")
SETTINGS = ("index.buffer_units=20", "burst.seconds=0", "quota.table_units=10000000")


@pytest.fixture(scope="module")
def _running():
    with closing(Server(*OPTIONS, *(f"--set={each}" for each in SETTINGS))) as server:
        yield server


@pytest.fixture
def server(_running):
    _running.control("POST", "reset")
    return _running


@pytest.fixture
def orders(server):
    server.call("CreateTable", **table(units=(5, 500), gsi=[index("by_status", "status", (5, 1))]))
    return server


def put(server, numbers):
    for number in numbers:
        server.call("PutItem", TableName="orders", Item=item(id=str(number), status="NEW"))


def refresh(page):
    """As when the tab is shown again."""
    with page.expect_response(re.compile("/overview")):
        page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def banner(page):
    return page.locator(".banner")


def test_a_backlog_grows_blocks_writes_and_is_drained(page, orders):
    page.goto(orders.url)
    expect(banner(page)).to_contain_text("orders is healthy")
    by_status = card(page, "Index by_status")

    put(orders, range(11))
    page.clock.fast_forward("01:00")  # The page asks again by itself.
    expect(by_status).to_contain_text("Backlog10 entries")
    expect(by_status).to_contain_text("Catches up in10s")
    expect(banner(page)).to_contain_text("by_status is behind")

    put(orders, range(11, 21))
    refresh(page)
    expect(by_status).to_contain_text("Buffer full")
    expect(banner(page)).to_contain_text("behind, and the next write to orders will be throttled")

    with pytest.raises(Refused, match="ProvisionedThroughputExceeded"):
        put(orders, range(21, 30))
    refresh(page)
    expect(by_status).to_contain_text("Backlog20 entries")
    expect(banner(page)).to_contain_text("Writes to orders are blocked: index by_status")
    expect(by_status).to_contain_text("IndexWriteProvisionedThroughputExceeded1")
    expect(card(page, "Events")).to_contain_text("Writes blocked")
    first = orders.control("GET", "tables/orders/findings")["findings"][0]
    expect(card(page, "Findings")).to_contain_text(first["message"])
    expect(card(page, "Findings")).to_contain_text(first["fixes"][0]["effect"])
    expect(card(page, "Findings")).to_contain_text(re.compile(r"Raise capacity \(\d+ write units"))

    page.get_by_role("button", name="Drain").click()
    expect(page.get_by_role("status")).to_have_text("Applied 20 entries to by_status.")
    expect(by_status).to_contain_text("Backlog0 entries")
    put(orders, range(30, 39))
    page.get_by_role("button", name="1 minute").click()
    expect(banner(page)).to_contain_text("orders is healthy")
    expect(card(page, "Table orders")).to_contain_text("30 items")
    expect(card(page, "Table orders")).to_contain_text("0.5 of 500/s used")


def test_it_works_by_keyboard_through_refreshes(page, orders):
    page.goto(orders.url)
    page.get_by_role("button", name="Pause").focus()
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    assert orders.state()["indexes"]["by_status"]["backlog"]["paused"]
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause")).to_be_focused()

    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("4")
    # The links that a second table brings come before the field in the page.
    orders.call("CreateTable", **table(name="another"))
    put(orders, range(5))
    refresh(page)
    expect(page.get_by_role("link", name="another")).to_be_visible()
    page.keyboard.type("2\n")
    expect(card(page, "Index by_status")).to_contain_text("of 42/s used")
    changed = orders.state()["indexes"]["by_status"]
    assert (changed["write"]["capacity"], changed["read"]["capacity"]) == (42, 5)

    page.get_by_role("link", name="another").press("Enter")
    card(page, "Table another").get_by_label("Warm writes/s").fill("8000")
    page.keyboard.press("Enter")
    expect(card(page, "Table another")).to_contain_text("8 partitions")


def test_a_refused_change_is_shown_in_dynamodbs_words(page, errors, orders):
    page.goto(orders.url)
    field = card(page, "Table orders").get_by_label("Write units")
    field.fill("500")
    field.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("will not change")
    expect(field).to_have_value("500")
    assert "400" in errors.pop()


def test_hostile_keys_are_text(page, server):
    shown = {
        "<img src=x onerror=alert(1)>": 'id="<img src=x onerror=alert(1)>"',
        "\"'</code>&amp;[bold]": 'id="\\"\'</code>&amp;[bold]"',
        "a\nb\x1b[31m": 'id="a\\nb\\u001b[31m"',
        "\u202eright\x85": 'id="\\u{202e}right\\u{85}"',
        "w" * 2000: 'id="' + "w" * 116 + "…",
    }
    server.call("CreateTable", **table(gsi=[index("__proto__", "<b>:B")]))
    for key in shown:
        server.client().put_item(TableName="orders", Item=item(id=key, **{"<b>": b"\0\xff<"}))
    page.set_viewport_size({"width": 320, "height": 640})
    page.goto(server.url)
    keys = card(page, "Table orders").locator("code")
    expect(keys).to_have_count(len(shown))
    assert sorted(keys.all_text_contents()) == sorted(shown.values())
    expect(card(page, "Index __proto__").locator("code")).to_have_text("<b>=base64:AP88")

    hot = item(id="<img src=x>\u202e", note="x" * 390_000)
    with pytest.raises(Refused):  # noqa: PT012
        for _ in range(100):
            server.call("PutItem", TableName="orders", Item=hot)
    refresh(page)
    expect(card(page, "Findings")).to_contain_text('id="<img src=x>\\u{202e}"')
    assert "\u202e" not in page.locator("main").text_content()
    expect(page.locator("main img")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.parametrize(("partitions", "cells"), [(500, 500), (10_000, 589)])
def test_one_hot_partition_stands_out_among_many(page, server, partitions, cells):
    server.call("CreateTable", **table(WarmThroughput={"WriteUnitsPerSecond": partitions * 1000}))
    for _ in range(3):
        server.call("PutItem", TableName="orders", Item=item(id="hot", note="x" * 400_000))
    page.goto(server.url)
    expect(page.locator(".cells .cell")).to_have_count(cells)
    expect(page.locator(".cells .heat-5")).to_have_count(1)
    expect(page.locator(".note")).to_contain_text("is at 117% of its write cap of 1,000/s")


def test_from_no_tables_to_hundreds(page, server):
    page.goto(server.url)
    expect(page.locator("main")).to_contain_text(f"create-table --endpoint-url {server.url}")
    for number in range(200):
        server.call("CreateTable", **table(name=f"table-{number}"))
    refresh(page)
    expect(page.get_by_role("navigation")).to_contain_text("and 188 more")
    page.get_by_role("searchbox").fill("E-177")
    page.get_by_role("link").click()
    expect(banner(page)).to_contain_text("table-177 is healthy")


def test_it_asks_less_of_a_slow_server_and_nothing_while_hidden(page, orders):
    page.goto(orders.url)
    expect(card(page, "Findings")).to_contain_text("as of")
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))

    # Each answer now takes a second of the page's time.
    page.route("**/overview/*", lambda route: (page.clock.run_for(1000), route.continue_()))
    for number in (1, 2):
        put(orders, [number])
        refresh(page)
        expect(card(page, "Table orders")).to_contain_text(f"{number} item")
    expect(page.get_by_role("banner")).to_contain_text("Refreshing every 50s")
    page.unroute_all(behavior="wait")

    page.evaluate("""() => {
        const fetch = window.fetch;
        window.asked = [];
        window.fetch = (path, options) => (asked.push(path), fetch(path, options));
    }""")
    page.clock.run_for("00:49")
    assert "/_thermo/overview/orders" not in page.evaluate("asked")
    page.clock.run_for("00:02")
    assert f"{orders.url}/_thermo/overview/orders" in page.evaluate("asked")

    page.evaluate("Object.defineProperty(document, 'hidden', {value: true}), asked.length = 0")
    page.clock.run_for("10:00")
    assert page.evaluate("asked") == []


def test_it_says_when_the_server_is_gone_and_carries_on_when_it_is_back(page, errors, start_server):
    first = start_server(*OPTIONS)
    first.call("CreateTable", **table())
    page.goto(first.url)
    summary = first.control("GET", "tables/orders/findings")["summary"]
    expect(card(page, "Findings")).to_contain_text(summary)
    first.stop()
    page.clock.fast_forward("01:00")
    expect(banner(page)).to_contain_text("The server is not answering")
    second = start_server(*OPTIONS, "--port", first.port)
    page.clock.fast_forward("01:00")
    expect(page.locator("main")).to_contain_text("No tables yet")
    second.call("CreateTable", **table(name="again"))
    refresh(page)
    expect(banner(page)).to_contain_text("again is healthy")
    page.close()
    errors[:] = [each for each in errors if "net::ERR_" not in each]


def test_a_table_that_lives_on_burst_needs_attention(page, start_server):
    server = start_server(*OPTIONS)
    server.call("CreateTable", **table(OnDemandThroughput={"MaxWriteRequestUnits": 5}))
    for _ in range(6):
        server.call("PutItem", TableName="orders", Item=item(id="a", pad="x" * 102_000))
        server.advance(1)
    page.goto(server.url)
    expect(banner(page)).to_contain_text("orders needs attention")
    expect(card(page, "Table orders")).to_contain_text("Needs attention")
