"""Reading a generated HTML page."""

from html.parser import HTMLParser


class HtmlPage(HTMLParser):
    """The tag names, attribute names, CSS classes and text of the page in `html`."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.classes, self.text = set(), set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        self.tags.add(tag)
        self.attributes.update(values)
        self.classes.update(values.get("class", "").split())

    def handle_data(self, data):
        self.text += data
