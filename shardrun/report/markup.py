"""Builds HTML. Every string is escaped, unless it is Markup that was built here."""

import functools
import html
from collections.abc import Iterable

from shardrun.terminal import printable


class Markup(str):
    __slots__ = ()


Content = str | None | Iterable["Content"]


@functools.lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    return html.escape(printable(text))


def joined(content: Content) -> Markup:
    return Markup(_written(content))


def _written(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else _escaped(content)
    return "".join(map(_written, content)) if content else ""


@functools.lru_cache(maxsize=256)
def _opening(selector: str) -> tuple[str, str]:
    """An element's name, and the start of its tag."""
    name, *classes = selector.split(".")
    listed = _escaped(" ".join(filter(None, classes)))
    return name, f'<{name} class="{listed}"' if listed else f"<{name}"


def tag(selector: str, *content: Content, **attributes: object) -> Markup:
    """Build an element, as in `tag("p.note", "text", id="a")`. None and False attributes are left out."""
    name, start = _opening(selector)
    for key, value in attributes.items():
        if value is not None and value is not False:
            start += f' {key.replace("_", "-")}="{"" if value is True else _escaped(str(value))}"'
    return Markup(f"{start}>{_written(content)}</{name}>")


def section(anchor: str, title: str, about: Content, *content: Content, tools: Content = None) -> Markup:
    heading = tag("div", tag("h2", title), tag("p.about", about) if about else None)
    return tag("section.card", tag("header", heading, tools), content, id=anchor)


def switch(name: str, label: str, choices: dict[str, str]) -> Markup:
    """Buttons that set `data-<name>` on the nearest element above them that has it. The first is on."""
    buttons = (
        tag("button", text, type="button", value=value, aria_pressed="false" if place else "true")
        for place, (value, text) in enumerate(choices.items())
    )
    return tag("div.switch", buttons, data_sets=name, role="group", aria_label=label)


def shortened(text: str, most: int = 200) -> str:
    return text if len(text) <= most else text[:most] + "…"
