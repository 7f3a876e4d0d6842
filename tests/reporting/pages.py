"""Reading a report as a browser would."""

import re
from html.parser import HTMLParser

_UNSEEN = ("script", "style")
_BLOCKS = ("p", "li", "tr", "h1", "h2", "h3", "figcaption", "text")


class Page(HTMLParser):
    """`text` has a line for each paragraph or row, and `unfolded` leaves out the technical details."""

    def __init__(self, report):
        super().__init__()
        self.html = getattr(report, "html", report)
        self.tags, self.text, self.unfolded, self.sections = [], "", "", {}
        self._open, self._title = [], ""
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._open += [tag] * (tag in (*_UNSEEN, "details", "h2"))

    def handle_endtag(self, tag):
        if self._open[-1:] == [tag]:
            self._open.pop()
        self._add("\n" if tag in _BLOCKS else " | " if tag in ("td", "th") else "")

    def handle_data(self, data):
        if "h2" in self._open:
            self._title = data
        self._add(re.sub(r"\s+", " ", data))

    def _add(self, text):
        if set(self._open).isdisjoint(_UNSEEN):
            self.text += text
            self.unfolded += text * ("details" not in self._open)
            self.sections[self._title] = self.sections.get(self._title, "") + text

    def numbers(self, pattern, section=None):
        """Those that stand for each ``#`` in `pattern`."""
        expression = re.escape(pattern).replace(r"\#", r"([-−+]?[\d,]*\.?\d+(?:e[+-]\d+)?)")
        found = re.search(expression, self.text if section is None else self.sections[section])
        assert found, f"{pattern!r} is not in {self.unfolded}"
        return [float(each.replace(",", "").replace("−", "-")) for each in found.groups()]
