"""The dashboard in Chromium, against a real server."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import OPTIONS, banner, button, card, put, refresh
from tests.support.requests import index, item, table
from tests.support.server import Refused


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

    button(page, "Drain").click()
    expect(page.get_by_role("status")).to_have_text("Applied 20 entries to by_status.")
    expect(by_status).to_contain_text("Backlog0 entries")
    put(orders, range(30, 39))
    page.get_by_role("button", name="1 minute").click()
    expect(banner(page)).to_contain_text("orders is healthy")
    expect(card(page, "Table orders")).to_contain_text("30 items")
    expect(card(page, "Table orders")).to_contain_text("0.5 of 500/s used")


def test_it_works_by_keyboard_through_refreshes(page, orders):
    page.goto(orders.url)
    button(page, "Pause").focus()
    page.keyboard.press("Enter")
    expect(button(page, "Resume")).to_be_focused()
    assert orders.state()["indexes"]["by_status"]["backlog"]["paused"]
    page.keyboard.press("Space")
    expect(button(page, "Pause")).to_be_focused()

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
    links = page.get_by_role("navigation", name="Tables").get_by_role("link")
    expect(links).to_have_count(12)
    page.get_by_role("button", name="Show all 200").click()
    expect(links).to_have_count(200)
    page.get_by_role("searchbox").fill("E-177")
    links.click()
    expect(banner(page)).to_contain_text("table-177 is healthy")


def test_it_asks_less_of_a_slow_server_and_nothing_while_hidden(page, orders):
    page.goto(orders.url)
    expect(card(page, "Findings")).to_contain_text("as of")
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 60"))

    def slowly(route):
        response = route.fetch()
        assert re.fullmatch(r"work;dur=[\d.]+", response.headers["server-timing"])
        route.fulfill(response=response, headers={"Server-Timing": "work;dur=1000"})

    page.route("**/overview/*", slowly)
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
    second.call("CreateTable", **table())
    refresh(page)
    expect(banner(page)).to_contain_text("orders is healthy")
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
    page.close()  # Before its server stops.


def test_a_deleted_table_is_said_to_be_gone_until_it_comes_back(page, errors, orders):
    orders.call("CreateTable", **table(name="another"))
    orders.control("POST", "settings", **{"control.delays": "real"})
    page.goto(f"{orders.url}/#/orders")
    expect(banner(page)).to_contain_text("orders is healthy")
    for step, headline in (
        (lambda: orders.call("DeleteTable", TableName="orders"), "is being deleted"),
        (lambda: orders.advance(600), "is gone"),
        (lambda: orders.call("CreateTable", **table()), "is being created"),
        (lambda: orders.advance(600), "is healthy"),
    ):
        step()
        refresh(page)
        expect(banner(page)).to_contain_text(f"orders {headline}")
        expect(page.get_by_role("link", name="another")).to_be_visible()
    errors[:] = [each for each in errors if "404" not in each]  # Findings, asked for as it went.


def test_a_table_with_faults_is_not_healthy(page, orders):
    orders.control("POST", "faults", table="other", error="InternalServerError")
    orders.control(
        "POST", "faults", table="orders", operation="PutItem", error="InternalServerError"
    )
    with pytest.raises(Refused):
        put(orders, [1])
    page.goto(orders.url)
    expect(banner(page)).to_contain_text("gives InternalServerError to PutItem requests, 1 time")
    expect(card(page, "Findings")).to_contain_text("No findings about its capacity")
    button(page, "Clear faults").click()
    expect(banner(page)).to_contain_text("orders is healthy")
    assert [each["table"] for each in orders.control("GET", "faults")["faults"]] == ["other"]


def test_the_maximum_of_an_on_demand_table_is_set_and_removed(page, server):
    server.call("CreateTable", **table(OnDemandThroughput={"MaxWriteRequestUnits": 5}))
    page.goto(server.url)
    for typed, said, maximum in (("70", "70", 70), ("0", "unlimited", None)):
        page.get_by_label("Max writes/s").fill(typed)
        button(page, "Set maximum").click()
        expect(page.get_by_role("status")).to_contain_text(f"maximum of orders to {said} write")
        assert server.state()["write"]["maximum"] == maximum


def test_the_index_in_trouble_comes_first_and_a_double_click_acts_once(page, server):
    gsi = [index(f"by_{name}", name) for name in "abcdef"]
    server.call("CreateTable", **table(gsi=gsi))
    server.control("POST", "tables/orders/indexes/by_f/pause")
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(server.url)
    expect(card(page, "Index by_f").get_by_role("heading", name="Backlog")).to_be_in_viewport()

    before_s = server.control("GET", "overview")["seconds"]
    page.get_by_role("button", name="1 hour").dblclick()
    # The second click comes once the button has become Pause.
    button(page, "Resume").click()
    expect(card(page, "Index by_f")).to_contain_text("Up to date")
    card(page, "Index by_f").get_by_role("button", name="Pause").dispatch_event(
        "click", {"detail": 2}
    )
    refresh(page)
    expect(page.locator(".cards > *").first).to_have_attribute("aria-label", "Index by_f")
    assert not server.state()["indexes"]["by_f"]["backlog"]["paused"]
    assert server.control("GET", "overview")["seconds"] == pytest.approx(before_s + 3600, abs=0.1)
