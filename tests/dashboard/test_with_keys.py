"""The dashboard of a server that has `--credentials`."""

import json
from base64 import b64encode
from urllib.parse import quote

from playwright.sync_api import expect

from tests.support.dashboard import banner, card, open_tab, refresh
from tests.support.keys import KEY, locked_server
from tests.support.requests import index, table
from tests.support.server import target


def test_the_buttons_work_once_the_browser_has_the_key(page, errors, tmp_path):
    with locked_server(tmp_path, "--in-memory", "--clock", "manual") as server:
        # Given in the address, a key is remembered just as one typed at the prompt is.
        page.goto(server.url.replace("//", f"//{KEY[0]}:{quote(KEY[1], '')}@"))
        expect(page.locator("main")).to_contain_text("a key from the server's --credentials file")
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

        open_tab(page, "Items").get_by_role("button", name="New item").click()
        page.get_by_label("Item as JSON").fill('{"id": {"S": "a"}}')
        page.get_by_role("button", name="Save").click()
        expect(card(page, "Items")).to_contain_text("1 item of 1 read")
        for verb in ("scan", "edit"):
            assert (
                server.http("POST", f"/_thermo/tables/orders/items/{verb}", "{}")[0].status == 401
            )

        # The server's own answer to a key that it does not know.
        wrong = {"Authorization": f"Basic {b64encode(b'old:key').decode()}"}
        refusal, body = server.http("GET", "/_thermo/overview", headers=wrong)
        page.route("**/overview/*", lambda route: route.fulfill(status=refusal.status, body=body))
        refresh(page)
        expect(banner(page)).to_contain_text("The server refused your key")
        page.unroute_all(behavior="wait")
        page.get_by_role("button", name="Sign in").click()
        expect(banner(page)).to_contain_text("by_status is paused")
        page.goto("about:blank")
        errors[:] = [each for each in errors if "401" not in each]
