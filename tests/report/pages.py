"""Reading a report back, as its reader would see it."""

from html.parser import HTMLParser


class Page(HTMLParser):
    """A page's tags, and by section its text, the text in its plots and its tables' rows."""

    def __init__(self, source):
        super().__init__()
        self.source, self.tags = source, []
        self.text, self.plot_text, self.rows = {"": ""}, {}, {}
        self._section, self._open, self._headings, self._cells = "", None, [], []
        self.feed(source)

    def column(self, section, heading):
        return [row[heading] for row in self.rows[section] if heading in row]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self._open = "row" if ("scope", "row") in attrs else tag
        if tag == "section":
            self._section = name = dict(attrs)["id"]
            self.text[name], self.plot_text[name], self.rows[name] = "", [], []
        elif tag == "thead":
            self._headings = []
        elif self._open in ("td", "row"):
            self._cells.append("")

    def handle_endtag(self, tag):
        self._open = None
        if tag == "tr" and self._cells:
            self.rows[self._section].append(dict(zip(self._headings, self._cells, strict=True)))
            self._cells = []

    def handle_data(self, data):
        if self._open != "style":
            self.text[self._section] += data
        if self._open == "text":
            self.plot_text[self._section].append(data)
        elif self._open == "th":
            self._headings.append(data)
        elif self._cells and self._open != "tr":
            self._cells[-1] += data


def page_of(fit, folder, **options):
    return Page(fit.report(folder / "report.html", **options).read_text(encoding="utf-8"))
