import pytest

from tests.support.browser import StaticSite, launch_chromium


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def context(browser):
    context = browser.new_context()
    # This tab keeps the window open, because creating a window takes longer than most tests.
    context.new_page()
    return context


@pytest.fixture
def site():
    with StaticSite() as site:
        yield site


@pytest.fixture
def page(context):
    """A tab that fails the test on an uncaught JavaScript exception."""
    page, page_errors = context.new_page(), []
    page.on("pageerror", lambda error: page_errors.append(error))
    yield page
    for open_page in context.pages[1:]:
        open_page.close()
    assert not page_errors
