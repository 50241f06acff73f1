import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from shardrun.api import (
    COUNTS,
    HTML,
    Count,
    Doc,
    Edit,
    Finding,
    Label,
    Resources,
    Rule,
    Step,
    UsageError,
    compose,
    is_html,
    option,
    require,
)

from ..models.endpoint_step import EndpointOptions, EndpointStep

if TYPE_CHECKING:
    from .pages.doubtful_blocks import Opinion
    from .pages.page import Page

Extractor = Literal["auto", "trafilatura", "resiliparse", "justext", "readability"]
Depth = Annotated[int, Meta(ge=1, le=2000)]  # the parser stops reading a little deeper than this


class extract_html(Step):
    """Replace each web page by its main text, as Markdown or plain text.

    It takes as pages the responses in WARC files, .html files, and input read with `--text-key html`.
    Other documents pass through, unless `all_html` is set. All but `auto` need the `crawl` extra.
    """

    extractor: Literal[Extractor, "union"] = option(
        "auto",
        "'auto' judges each block of a page with a small fitted model. 'union' tries those in `order`, "
        "and keeps the first text that passes the stages that follow.",
    )
    format: Literal["markdown", "text"] = option(
        "markdown", "Markdown marks headings, lists, code and tables."
    )
    precision: bool = option(
        False, "For trafilatura only: precision mode, without readers' comments, as in FineWeb."
    )
    all_html: bool = option(False, "Take every document's text as HTML, whatever its key.")
    order: tuple[Extractor, ...] = option(
        ("auto", "trafilatura", "resiliparse", "justext"), "The extractors that 'union' tries."
    )
    max_depth: Depth = 512
    max_elements: Count | None = 50_000
    max_attributes: Count | None = 1_000
    max_table_cells: Count | None = 200_000
    min_chars: Count | None = 1
    llm: EndpointOptions | None = option(
        None, "A language model to ask about the blocks that 'auto' doubts: {endpoint, model, ...}."
    )

    version = 2
    extracts = (HTML,)
    rules = (
        Rule("nested_too_deep", "Pages whose tags nest without end.", "depth", max="max_depth", scale=COUNTS),
        Rule(
            "too_many_elements",
            "Pages with too many tags to extract in good time.",
            "elements",
            max="max_elements",
            scale=COUNTS,
        ),
        Rule(
            "too_many_attributes",
            "Pages with a tag whose attributes would stall the parser.",
            "attributes_of_one_tag",
            max="max_attributes",
            scale=COUNTS,
        ),
        Rule(
            "table_too_large",
            "Pages whose tables, with each colspan and rowspan filled in, have too many cells.",
            "table_cells",
            max="max_table_cells",
            scale=COUNTS,
        ),
        Rule("javascript_shell", "Pages that are empty until their scripts run.", "is_shell"),
        Rule("extractor_failed", "Pages on which the extractor raised an error.", "raised_error"),
        Rule(
            "no_main_text",
            "Pages in which no main text was found.",
            "characters",
            min="min_chars",
            scale=COUNTS,
        ),
    )
    edits = (
        Edit("hidden_text", "Text that is switched off, or has the colour of its background.", unit="pages"),
        Edit(
            "markup_and_boilerplate", "Tags, scripts, menus and all else around the main text.", unit="pages"
        ),
    )
    labels = (
        Label("input", "Whether a document was a page, or passed through as text."),
        Label("added_by", "With 'union', the first extractor whose text passed the stages that follow."),
        Label("llm", "Doubtful blocks, by the language model's answer or why there was none."),
    )

    _later: Sequence[Step] = ()

    def validate(self) -> None:
        if not self.order:
            raise UsageError("extract_html.order must name at least one extractor.")
        if "markup_and_boilerplate" in self.off:
            raise UsageError(
                f"Removing markup is all that {self.name} does. To keep it, use --skip {self.name}."
            )
        if self.llm is not None and "auto" not in self._extractors:
            raise UsageError(f"{self.name}.llm is asked only by the extractor 'auto'.")
        self._llm = None if self.llm is None else EndpointStep.inside(self, self.llm, optional=True)

    @property
    def read_ahead(self) -> int:
        return self._llm.read_ahead if self._llm else 1

    @property
    def _extractors(self) -> tuple[Extractor, ...]:
        return self.order if self.extractor == "union" else (self.extractor,)

    def prepare(self) -> Iterable[Path]:
        self._import_libraries()
        if self._llm:
            self._llm.prepare()
        return [Path(__file__).with_name("pages") / "auto.json"] if "auto" in self._extractors else []

    def load(self, resources: Resources) -> None:
        self._import_libraries()
        self._resources = resources
        if self._llm:
            self._llm.ready(resources)

    def _import_libraries(self) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings(
                "ignore", "SOCKS support"
            )  # for trafilatura's downloads, which we don't use
            for name in self._extractors:
                if name != "auto":
                    require(name, "crawl")

    def look_ahead(self, later: Sequence[Step]) -> None:
        # A duplicate can't be told from one page, and an endpoint would be paid again for each candidate.
        self._later = [step for step in later if not (step.corpus_wide or step.waits_on_network)]

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        values: list[dict[str, Any]] = [dict.fromkeys(rule.measure for rule in self.rules) for _ in docs]
        pages = [
            self._open(doc.text, own) if self._takes(doc) else None
            for doc, own in zip(docs, values, strict=True)
        ]
        return list(map(self._finding, docs, values, pages, self._opinions(pages)))

    def _takes(self, doc: Doc) -> bool:
        return self.all_html or is_html(doc)

    def _opinions(self, pages: Sequence["Page | None"]) -> Sequence["Opinion | None"]:
        if not self._llm:
            return [None] * len(pages)
        from .pages.doubtful_blocks import opinions_on

        return opinions_on(pages, self._llm)

    def _finding(
        self, doc: Doc, values: dict[str, Any], page: "Page | None", opinion: "Opinion | None"
    ) -> Finding:
        if not self._takes(doc):
            return Finding(values, labels={"input": "text"})
        labels: dict[str, Any] = {"input": "html"} | ({"llm": opinion.outcomes} if opinion else {})
        text, detail = "", None
        if page is not None:
            text, added_by, detail = self._first_that_passes(doc, page, opinion)
            values |= {"raised_error": bool(detail) and not text, "characters": len(text)}
            if self.extractor == "union":
                labels["added_by"] = added_by
        hidden = page.outline.hidden_chars if page else 0
        edits = {"markup_and_boilerplate": (1, len(doc.text) - len(text) - hidden)}
        if hidden:
            edits["hidden_text"] = (1, hidden)
        return Finding(values, text=text, edits=edits, labels=labels, detail=detail, extracted=True)

    def _open(self, html: str, values: dict[str, Any]) -> "Page | None":
        """Measure into `values`, and stop at the first rule that fails, before the work that it guards."""
        from .pages.page import Page

        page = Page(html, keep_hidden="hidden_text" in self.off, keep_all="trafilatura" in self._extractors)
        scan = page.scan
        values.update(
            depth=scan.least_depth, elements=scan.elements, attributes_of_one_tag=scan.most_attributes
        )
        if self.first_failure(Finding(values)):
            return None
        values.update(depth=page.tree.depth, table_cells=page.table_cells())
        if self.first_failure(Finding(values)):
            return None
        values["is_shell"] = page.is_shell()
        return None if self.first_failure(Finding(values)) else page

    def _first_that_passes(
        self, doc: Doc, page: "Page", opinion: "Opinion | None"
    ) -> tuple[str, str, Mapping[str, str] | None]:
        """The text, its extractor, and any error. If none passes, the first text is returned."""
        tried: list[str] = []
        detail = None
        for name in self._extractors:
            try:
                text = self._extract(name, page, opinion)
            except MemoryError:
                raise
            except Exception as error:  # the libraries raise all sorts on odd pages
                detail = {"extractor": name, "error": type(error).__name__}
                continue
            if self.extractor != "union":
                return text, name, None
            if text and text not in tried:
                if len(text) >= (self.min_chars or 0) and self._passes_later(doc, text):
                    return text, name, None
                tried.append(text)
        return tried[0] if tried else "", "none", detail

    def _extract(self, name: Extractor, page: "Page", opinion: "Opinion | None") -> str:
        from .pages import gap_filling, libraries
        from .pages.auto import auto_choice

        markdown = self.format == "markdown"
        if name == "trafilatura":
            return libraries.trafilatura_text(page, markdown=markdown, precision=self.precision)
        choose = {
            "auto": auto_choice,
            "resiliparse": libraries.resiliparse_choice,
            "justext": libraries.justext_choice,
            "readability": libraries.readability_choice,
        }[name]
        chosen = gap_filling.with_code_and_tables(page.blocks, choose(page))
        if opinion and name == "auto":
            chosen = opinion.applied(chosen)
        return page.written(chosen, markdown=markdown)

    def _passes_later(self, doc: Doc, text: str) -> bool:
        later = compose(*(step.ready(self._resources) for step in self._later))
        return any(later(iter([self.apply(doc, Finding(text=text, extracted=True))])))
