"""Browser pages that fail their test on a script error or a non-local request."""

from contextlib import contextmanager

from tests.support.browser import LAPTOP


@contextmanager
def open_page_factory(browser):
    """Yield a function that creates pages in separate contexts, and check and close them on exit."""
    contexts, errors = [], []

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:", "file:")):
            errors.append(request.url)

    def create_page(**options):
        contexts.append(browser.new_context(**LAPTOP | options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", check_request)
        return page

    yield create_page
    for context in contexts:
        context.close()
    assert not errors
