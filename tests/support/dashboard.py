"""What the dashboard's tests do again and again."""

import re

from tests.support.requests import item

OPTIONS = ("--in-memory", "--clock", "manual")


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


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_tab(page, name):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=name).click()
    return card(page, name)
