from tests.support.browser import browser, errors, page  # noqa: F401
