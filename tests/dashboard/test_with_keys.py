"""The dashboard of a server that has `--credentials`."""

import json
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.keys import KEY, locked_server
from tests.support.requests import index, table
from tests.support.server import target


def test_the_buttons_work_once_the_browser_has_the_key(page, tmp_path):
    with locked_server(tmp_path, "--in-memory", "--clock", "manual") as server:
        # Given in the address, a key is remembered just as one typed at the prompt is.
        page.goto(server.url.replace("//", f"//{KEY[0]}:{quote(KEY[1], '')}@"))
        orders = table(units=(5, 500), gsi=[index("by_status", "status", (5, 1))])
        page.evaluate(
            "([url, target, body]) => fetch(url, {method: 'POST', headers: {'X-Amz-Target': target}, body})",
            [server.url, target("CreateTable"), json.dumps(orders)],
        )
        page.reload()
        by_status = page.get_by_role("region", name="Index by_status", exact=True)
        by_status.get_by_role("button", name="Pause").click()
        expect(page.get_by_role("status")).to_have_text("Paused by_status.")
        by_status.locator("input[name=write]").fill("42")
        by_status.get_by_role("button", name="Set capacity").click()
        expect(by_status).to_contain_text("of 42/s used")
        page.goto("about:blank")
