"""A tree's text as a reader sees it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from selectolax.lexbor import LexborHTMLParser, LexborNode

from streamproc.sync.markup import tags
from streamproc.sync.page_text import Edge, Look, PageText
from streamproc.sync.styles import LinkedRules, Style, Styles
from streamproc.sync.tables import covered_cells, span_of

_NOT_CONTENT = tags("script style noscript svg template iframe select datalist canvas audio video rp nav footer")
_WITHIN_A_WORD = tags("abbr b big em font i ins mark nobr ruby small strong sub sup u wbr s del strike")
_WITHIN_A_LINE = tags("a bdi bdo button cite code data dfn img input kbd label q rt samp span time tt var")
_STANDS_ALONE = tags("a button img input label rt")
_LONGEST_CELL = _SHORTEST_PAGE = 200
_OPENS = re.compile(r"\btab-?(pane|panel|content)|accordion|collaps|(read|show)-?more", re.IGNORECASE)
_STREAMED = re.compile(r"S:[0-9a-f]+")  # React sends content hidden, and moves it into place


class Renderer:
    def __init__(self, tree: LexborHTMLParser, linked: LinkedRules | None = None) -> None:
        self._tree, self._styles = tree, Styles(tree, linked)
        self._opened = {
            name.lstrip("#")
            for key in ("aria-controls", "data-target", "data-bs-target")
            for node in tree.css(f"[{key}]:not([aria-haspopup], [data-toggle=modal], [data-bs-toggle=modal])")
            for name in (node.attrs.get(key) or "").split()
        }
        self._shown, self._covered = self._cloaks(), covered_cells(tree)
        self._has_other_sheets = bool(tree.css_first('link[rel~="stylesheet" i]'))
        self._looks: dict[int, Look | None] = {}

    def text_of(self, *roots: LexborNode) -> str:
        """A line for each block or table row, with struck text between ~~."""
        page, written = PageText(), set[int]()
        shown = [(root, look) for root in roots if (look := self._look_around(root))]
        if not shown:  # a selector that fits only hidden elements means them
            shown = [(root, Look()) for root in roots]
            self._shown.update(root.mem_id for root in roots)
        for root, look in shown:
            if root.mem_id not in written:
                page.separate("\n")
                written.update(self._write(page, root, look))
        return page.finish()

    def _write(self, page: PageText, root: LexborNode, look: Look) -> Iterator[int]:
        """Yields the id of each element that it writes."""
        waiting: list[tuple[LexborNode, Look, bool] | str | Edge] = [(root, look, False)]
        while waiting:
            if not isinstance(step := waiting.pop(), tuple):
                page.separate(step)
                continue
            node, outer, is_spaced = step
            if node.tag == "-text":
                page.write(node.text_content or "", outer)
            elif _may_be_content(node) and (style := self._style_of(node)).get("display") != "none":
                yield node.mem_id
                look, (before, after) = _look_of(node, style, outer), _separators(node, style, outer, is_spaced)
                page.separate("\t" * self._covered.get(node.mem_id, 0) or before)
                if node.tag == "input" and (node.attrs.get("type") or "").lower() in ("checkbox", "radio"):
                    page.write(" ☑ " if "checked" in node.attrs else " ☐ ", look)
                children = [*node.iter(include_text=style.get("font-size") != "0")]
                is_spaced = self._may_space_out(node, style)
                waiting += [after, *((child, look, is_spaced) for child in reversed(children))]

    def _look_around(self, root: LexborNode) -> Look | None:
        """What its ancestors pass on. None if it is hidden."""
        path, node = [], root.parent
        while node and node.is_element_node and node.mem_id not in self._looks:
            path.append(node)
            node = node.parent
        look = self._looks.get(node.mem_id, Look()) if node else Look()
        for node in reversed(path):
            is_hidden = (style := self._style_of(node)).get("display") == "none"
            look = self._looks[node.mem_id] = None if is_hidden or not look else _look_of(node, style, look)
        return None if not look or self._style_of(root).get("display") == "none" else replace(look, is_in_a_cell=False)

    def _may_space_out(self, parent: LexborNode, style: Style) -> bool:
        """A row of bare spans, such as sizes, gets its gaps from a rule for what holds them."""
        if style.get("display", "").endswith(("flex", "grid")):
            return True
        return self._has_other_sheets and bool(parent.attrs.get("class")) and not parent.text(deep=False).strip()

    def _style_of(self, node: LexborNode) -> Style:
        style = self._styles.of(node)
        if _hides(style) and (node.mem_id in self._shown or self._can_be_opened(node)):
            return {name: value for name, value in style.items() if name not in ("display", "visibility")}
        return style

    def _can_be_opened(self, node: LexborNode) -> bool:
        """A closed tab or accordion is part of the page. A dialog is not."""
        role, name, classes = (node.attrs.get(key) or "" for key in ("role", "id", "class"))
        if node.tag == "dialog" or "dialog" in role:
            return False
        return role == "tabpanel" or name in self._opened or bool(_OPENS.search(classes) or _STREAMED.fullmatch(name))

    def _cloaks(self) -> set[int]:
        """What hides the heading and most of the page does so only until a script has run."""
        if not (body := self._tree.body):
            return set()
        shown, path = {one.mem_id for one in (body, body.parent) if one}, []
        node = self._tree.css_first("h1, main")
        while node and node.mem_id != body.mem_id:
            path.append(node)
            node = node.parent
        if hiding := [one for one in path if _hides(self._styles.of(one))]:
            scripts = sum(len(one.text()) for one in body.css("script, style"))
            if 2 * len(hiding[0].text()) > max(len(body.text()) - scripts, _SHORTEST_PAGE):
                shown.update(one.mem_id for one in hiding)
        return shown


def _may_be_content(node: LexborNode) -> bool:
    return node.tag not in _NOT_CONTENT and not (node.tag or "-").startswith("-")  # as a comment's does


def _hides(style: Style) -> bool:
    return style.get("display") == "none" or style.get("visibility") in ("hidden", "collapse")


def _look_of(node: LexborNode, style: Style, outer: Look) -> Look:
    if not style and node.tag not in ("s", "del", "strike", "sup", "sub", "small", "pre", "textarea", "td", "th"):
        return outer
    decoration = style.get("text-decoration", "line-through" if node.tag in ("s", "del", "strike") else "")
    is_a_short_cell = node.tag in ("td", "th") and not node.css_first("table") and len(node.text()) < _LONGEST_CELL
    return replace(
        outer,
        is_visible={"hidden": False, "collapse": False, "visible": True}.get(
            style.get("visibility", ""), outer.is_visible
        ),
        is_struck=outer.is_struck or "line-through" in decoration,
        is_raised=outer.is_raised or node.tag == "sup" or style.get("vertical-align") == "super",
        is_lowered=outer.is_lowered or node.tag == "sub" or style.get("vertical-align") == "sub",
        is_small=outer.is_small or node.tag == "small",
        keeps_lines=outer.keeps_lines or node.tag in ("pre", "textarea") or "pre" in style.get("white-space", ""),
        is_in_a_cell=outer.is_in_a_cell or is_a_short_cell,
    )


def _separators(node: LexborNode, style: Style, outer: Look, is_spaced: bool) -> tuple[str | Edge, str | Edge]:
    display, attributes = style.get("display", ""), node.attributes
    if node.tag in ("td", "th"):
        return "", "\t" * span_of(node, "colspan")
    is_inline = node.tag in _WITHIN_A_WORD or node.tag in _WITHIN_A_LINE
    if not (display.startswith("inline") if display else is_inline):
        return (" ", " ") if outer.is_in_a_cell else ("\n", "\n")
    own = attributes.get("style") or attributes.get("size") or ""
    may_have_a_margin = bool(attributes.get("class")) or node.tag in _STANDS_ALONE or not is_inline
    if node.tag in _WITHIN_A_WORD and not (may_have_a_margin or own):
        return "", ""
    return (edge := Edge(may_have_a_margin or (is_spaced and not own), own)), edge
