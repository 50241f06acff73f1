"""From pages of lines to Markdown: each step of the layout, in order."""

from collections.abc import Callable

from .continued_tables import join_continued_tables
from .furniture import remove_furniture
from .headings import mark_headings
from .markdown import render
from .page import Block, UprightPage
from .paragraphs import join_across_regions, split_region
from .regions import reading_order
from .rules import join_horizontals, join_verticals
from .tables import take_aligned_tables, take_ruled_tables_and_figures
from .typography import Typography


def to_markdown(pages: list[UprightPage], on_page: Callable[[], object] = lambda: None) -> str:
    if not any(page.lines for page in pages):
        return ""
    typography = Typography(pages)
    for page in pages:
        page.horizontals, page.verticals = join_horizontals(page.horizontals), join_verticals(page.verticals)
    remove_furniture(pages, typography)
    blocks: list[Block] = []
    for page in pages:
        on_page()
        floats = take_ruled_tables_and_figures(page, typography)
        for region in reading_order(page, floats):
            blocks += split_region(take_aligned_tables(region, page, typography), page, typography)
    blocks = mark_headings(join_continued_tables(blocks), typography)
    return render(join_across_regions(blocks))
