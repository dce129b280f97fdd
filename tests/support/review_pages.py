"""A person at either review page, in a browser."""

from contextlib import contextmanager

from support.browser import open_page


@contextmanager
def browser_window():
    """A window that a file's tests share, since its cache makes a page load sooner."""
    with open_page("about:blank") as page:
        window = page.context.browser.new_context()
        window.set_default_timeout(60_000)
        yield window


@contextmanager
def fresh_tab(window, url):
    """A tab that leaves no draft behind, and in which a script's error fails the test."""
    page, errors = window.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url)
    try:
        yield page
    finally:
        for other in window.pages[1:]:
            other.close()
        page.evaluate("localStorage.clear()")
        page.close()
    assert errors == []


def begin(page, name, role=None):
    page.wait_for_selector("#begin:enabled")
    page.fill("#rater", name)
    if role:
        page.check(f"[value={role}]")
    page.click("#begin")
    page.wait_for_selector("#work")


def at(page, place, state=None):
    """Wait until the page shows this place, and waits for nothing."""
    page.wait_for_selector(f"[aria-busy=false] #place:text-is('{place}')")
    if state:
        page.wait_for_selector(f"#state:text-is('{state}')")


def says(page, words):
    page.locator("#problem", has_text=words).wait_for()


@contextmanager
def slow_server(page):
    """No call gets to the server before the block ends."""
    page.evaluate(
        """() => {
          const send = window.fetch, gate = new Promise((open) => (window.release = open));
          window.fetch = (...all) => gate.then(() => send(...all));
        }"""
    )
    yield
    page.evaluate("release()")


@contextmanager
def no_server(page):
    page.evaluate("() => { window.send = fetch; fetch = () => Promise.reject(new TypeError()); }")
    yield
    page.evaluate("() => { fetch = send; }")


def reload_despite_warning(page):
    warnings = []
    page.once("dialog", lambda dialog: (warnings.append(dialog.type), dialog.accept()))
    page.reload()
    assert warnings == ["beforeunload"]


def click_play(page, selector):
    """Press a player's own play button, which takes the focus."""
    player = page.locator(selector)
    page.wait_for_function("(node) => node.readyState > 1", arg=player.element_handle())
    height = player.bounding_box()["height"]
    player.click(position={"x": 25, "y": height - 48 if "video" in selector else height / 2})
    page.wait_for_function("(node) => node.played.length", arg=player.element_handle())


def is_in_view(page, selector):
    """Whether a click on its middle would reach it."""
    return page.locator(selector).evaluate(
        """(node) => {
          const { x, y, width, height } = node.getBoundingClientRect();
          return node.contains(document.elementFromPoint(x + width / 2, y + height / 2));
        }"""
    )
