"""The report in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.scenarios import play
from thermodynamo.cli.terminal.text import printable
from thermodynamo.simulate.report.page import render_page
from thermodynamo.simulate.report.summary import RunSummary

# The size of the smallest text as it is drawn, with any zoom or transform, in pixels.
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("body *")]
  .filter(e => e.offsetWidth > 5 && [...e.childNodes].some(n => n.nodeType === 3 && n.data.trim()))
  .map(e => parseFloat(getComputedStyle(e).fontSize) * Math.round(e.getBoundingClientRect().width) / e.offsetWidth))"""
OVERLAPS = """() => [...document.querySelectorAll(".layer")].flatMap(layer => {
  const boxes = [...layer.querySelectorAll(".x")].map(e => e.getBoundingClientRect());
  return boxes.filter((box, n) => n && box.left < boxes[n - 1].right);
}).length"""


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    rate = {"0s": "100/s", "3d9h4m": "3000/s", "3d9h4m20s": "100/s"}
    puts = {
        "table": "orders",
        "operation": "put",
        "values": {"id": {"uniform": 99999}},
        "rate": rate,
    }
    result = play(
        {
            "start": "2026-11-09T00:00:00Z",
            "duration": "7d",
            "tables": {"orders": {"key": ["id"], "read": 5, "write": 500}},
            "traffic": {"checkout": puts},
        }
    )
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render_page(RunSummary(result), printable), "utf-8")
    return path.as_uri()


@pytest.mark.parametrize(("width", "media"), [(360, "screen"), (718, "print")])  # 718 is A4's.
def test_labels_can_be_read_on_a_phone_and_on_paper(page, address, width, media):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    page.goto(address)
    expect(page.locator(".x").first).to_contain_text("Nov")
    assert page.evaluate(SMALLEST_TEXT) >= 10.9  # 11 px, which is 8.25 pt.
    assert page.evaluate(OVERLAPS) == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_hover_reads_a_thin_spike_and_a_drag_zooms_every_chart(page, address):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(address)
    first, last = page.locator("figure").first, page.locator("figure").last
    first.scroll_into_view_if_needed()
    box = first.locator(".u-over").bounding_box()
    x, y = box["x"] + box["width"] * 291_850 / 604_800, box["y"] + 30
    page.mouse.move(x, y)
    expect(first.locator(".value").first).to_have_text("3,000")
    expect(first.locator(".when")).to_contain_text("Thu 12 Nov")

    page.mouse.move(x - 20, y)
    page.mouse.down()
    page.mouse.move(x + 20, y, steps=3)
    page.mouse.up()
    expect(last.locator(".x", has_text="09:00")).to_have_count(1)
    page.get_by_role("button", name="First trouble").click()
    expect(last.locator(".x", has_text="09:04:30")).to_have_count(1)
    page.get_by_role("button", name="Whole run").click()
    expect(
        last.locator(".x", has_text="14 Nov").or_(last.locator(".x", has_text="15 Nov")).first
    ).to_be_visible()
    assert fetched == [address]
