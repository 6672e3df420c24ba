"""Where the browser has really drawn things."""

from playwright.sync_api import FloatRect, Locator, Page

# It gives the boxes of a text's first occurrence in an element, one for each line that it is on.
TEXT_BOXES = """(element, text) => {
    const start = element.textContent.indexOf(text);
    if (start < 0) return [];
    const [range, walker] = [new Range(), document.createTreeWalker(element, NodeFilter.SHOW_TEXT)];
    for (let at = 0; walker.nextNode(); at += walker.currentNode.length) {
        const [node, end] = [walker.currentNode, start + text.length];
        if (at <= start && start < at + node.length) range.setStart(node, start - at);
        if (at < end && end <= at + node.length) range.setEnd(node, end - at);
    }
    return [...range.getClientRects()].map(({ x, y, width, height }) => ({ x, y, width, height }));
}"""


def box(element: Locator) -> FloatRect:
    found = element.bounding_box()
    assert found, f"{element} is not drawn"
    return found


def text_boxes(element: Locator, text: str) -> list[FloatRect]:
    boxes = element.evaluate(TEXT_BOXES, text)
    assert boxes, f"{text!r} is not drawn in {element}"
    return boxes


def overflow(page: Page) -> int:
    """How far the page can be scrolled sideways."""
    return page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth")
