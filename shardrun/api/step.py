"""The base of declared stages: options, rules, and one method that measures a document."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, TypeVar

from shardrun.api.checks import first_failure
from shardrun.api.condition import Condition
from shardrun.api.doc import Doc, annotate, rename_keys, rewrite_fields, with_text, without_payload
from shardrun.api.errors import UsageError, suggest
from shardrun.api.models.messages import Model
from shardrun.api.options import REQUIRED, Option, checked, declared_options, option
from shardrun.api.rules import Check, Edit, Finding, Label, Rule

SomeDoc = TypeVar("SomeDoc", bound=Doc)


class Resources(NamedTuple):
    """What the process lends a stage."""

    threads: int = 1
    scratch: Path | None = None  # a private folder that outlives a crash, but not the job


Verdict = tuple[Doc, Finding, Check | None, Doc | None]
"""A document, its finding, the first rule that it failed, and what it became unless it was dropped."""


class Step:
    """A per-document stage. A subclass declares options and `rules`, and implements `measure`.

    The class's name is the stage's name, and its docstring is the stage's reference entry.
    `measure` is a pure function of one document: deciding and counting are done for it.
    """

    name: str = option("", "Its name in the funnel and for --set.")
    off: tuple[str, ...] = option((), "Rules and edits to turn off.")
    drop: bool = option(True, "If false, measure and label, but drop nothing.")
    bypass: str | None = option(None, "Keep a document that meets this condition, such as 'quality >= 0.8'.")

    version: ClassVar[int] = 1  # raise it when the same options give other output
    rules: ClassVar[tuple[Rule, ...]] = ()
    edits: ClassVar[tuple[Edit, ...]] = ()
    labels: ClassVar[tuple[Label, ...]] = ()
    extracts: ClassVar[tuple[str, ...]] = ()  # the media types that it draws text from
    takes_source_files: ClassVar[bool] = False  # if so, a folder's source files are among the inputs
    accepts_markup: ClassVar[bool] = False  # if so, it may be given pages before they are extracted
    reads_text: ClassVar[bool] = True  # if not, it may be given PDFs, which have none until extracted
    waits_on_network: ClassVar[bool] = False  # if so, the time limit per document doesn't apply
    has_own_time_limit: ClassVar[bool] = False  # nor does it then
    corpus_wide: ClassVar[bool] = False  # if so, a verdict depends on other documents: see corpus.py
    options: ClassVar[dict[str, Option]]

    # What a stage may override.

    def measure(self, doc: Doc) -> Finding:
        return self.measure_batch([doc])[0]

    def measure_batch(self, docs: Sequence[Doc]) -> Sequence[Finding]:
        """For model stages, in place of `measure`: up to `read_ahead` documents at once."""
        raise NotImplementedError(f"{type(self).__name__} must implement measure or measure_batch")

    @property
    def read_ahead(self) -> int:
        return 1

    def defaults(self) -> Mapping[str, Any]:
        """Defaults that follow from other options, such as the language. Given values win."""
        return {}

    def validate(self) -> None:
        """Raise UsageError if the options don't fit together. It runs whenever a stage is built."""

    def prepare(self) -> Iterable[Path]:
        """Fetch and check lists, models and extras, once, before any worker starts. Load nothing large.

        Returns the files and folders whose content shapes the output, for the job's fingerprint.
        """
        return ()

    def load(self, resources: Resources) -> None:
        """Load models into attributes, once in each process, before its first document."""

    def models(self) -> Iterable[Model]:
        """The models that the stage runs on the model server. The back end gets their devices ready."""
        return ()

    def look_ahead(self, later: Sequence["Step"]) -> None:
        """Learn which declared stages follow this one in the recipe."""

    def after(self, earlier: Sequence["Step"]) -> Self:
        """The stage to run after these declared ones: itself, or a copy with options that they imply."""
        return self

    def varying_rules(self) -> Iterable[str]:
        """For the report: the rules whose limits come with each finding, and depend on the language."""
        return ()

    def private_patterns(self) -> Mapping[str, str]:
        """Regular expressions, by name, for text that no report may show. They aren't shown either."""
        return {}

    def fixed_labels(self) -> Mapping[str, Mapping[str, int]]:
        """For the report: counts by label and value that no document changes. Called after `prepare`."""
        return {}

    # What every stage shares.

    def __init_subclass__(cls) -> None:
        cls.options = declared_options(cls)

    def __new__(cls, *args: Any, **options: Any) -> Any:
        # `normalize_unicode(docs)`: called on documents, the class is a stage with its defaults.
        if len(args) == 1 and not options and _are_documents(args[0]):
            return cls()(args[0])
        return super().__new__(cls)

    def __init__(self, *args: Any, **options: Any) -> None:
        stage = type(self).__name__
        positional = dict(zip(self.options, args, strict=False))
        if len(positional) < len(args) or positional.keys() & options.keys():
            raise UsageError(f"{stage} was given too many values, or one option twice.")
        self.given: dict[str, Any] = {}
        for key, value in (positional | options).items():
            if key not in self.options:
                raise UsageError(f"{stage} has no option {key!r}. {suggest(key, self.options)}")
            self.given[key] = checked(f"{stage}.{key}", self.options[key], value)
        for key, declared in self.options.items():
            if declared.default is REQUIRED and key not in self.given:
                raise UsageError(f"{stage} needs the option {key!r}. {declared.about}".strip())
            setattr(self, key, self.given.get(key, declared.default))
        vars(self).update({**self.defaults(), **self.given}, waits_on_network=self.calls_server(self.given))
        self.name = self.name or stage

        switchable = [rule.name for rule in self.rules] + [edit.name for edit in self.edits]
        for key in self.off:
            if key not in switchable:
                raise UsageError(f"{stage} has no rule {key!r} to turn off. {suggest(key, switchable)}")
        self.validate()
        self.checks = tuple(self._checks())
        self._bypass = Condition(self.bypass) if self.bypass else None
        self._loaded = False

    @classmethod
    def calls_server(cls, options: Mapping[str, Any]) -> bool:
        """Whether the stage, or one that it builds from these options, waits on the network."""
        inner = (declared.inner_stage for key, declared in cls.options.items() if options.get(key))
        return cls.waits_on_network or any(stage and stage.waits_on_network for stage in inner)

    def _checks(self) -> Iterator[Check]:
        for rule in self.rules:
            low, high = (getattr(self, limit) if limit else None for limit in (rule.min, rule.max))
            if is_flag := rule.min is None and rule.max is None:
                high = 0
            if rule.name not in self.off and (low is not None or high is not None):
                low, high = -math.inf if low is None else low, math.inf if high is None else high
                yield Check(rule, rule.measure, low, high, () if is_flag else tuple(rule.scale))

    def named_fields(self) -> dict[str, tuple[str, ...]]:
        """The fields that the given options name, by option."""
        named = {key: value for key, value in self.given.items() if value and self.options[key].names_fields}
        named |= {"bypass": self._bypass.field} if self._bypass else {}
        return {key: (value,) if isinstance(value, str) else tuple(value) for key, value in named.items()}

    def with_options(self, **changes: Any) -> Self:
        return type(self)(**self.given | changes)

    def __reduce__(self) -> tuple[Any, ...]:
        # Ship the options, never a loaded model.
        return _rebuild, (type(self), self.given)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self.given.items())})"

    def ready(self, resources: Resources | None = None) -> Self:
        if not self._loaded:
            self.load(resources or Resources())
            self._loaded = True
        return self

    def checks_for(self, finding: Finding) -> tuple[Check, ...]:
        return self.checks if finding.checks is None else finding.checks

    def first_failure(self, finding: Finding) -> Check | None:
        return first_failure(self.checks_for(finding), finding.values)

    def spares(self, doc: Doc) -> bool:
        """Whether a document that failed a rule is kept all the same."""
        return not self.drop or (self._bypass is not None and self._bypass(doc))

    @staticmethod
    def apply(doc: Doc, finding: Finding) -> Doc:
        if finding.text is not None and finding.text != doc.text:
            doc = with_text(doc, finding.text)
        if finding.extracted:
            doc = without_payload(doc)
        if finding.fields:
            doc = rewrite_fields(doc, finding.fields)
        if finding.keys:
            doc = rename_keys(doc, finding.keys)
        if finding.id is not None:
            doc = replace(doc, id=finding.id)
        return annotate(doc, finding.notes) if finding.notes else doc

    def evaluate(
        self, docs: Iterable[Doc], read_ahead: int = 0, histograms: dict[str, dict[str, int]] | None = None
    ) -> Iterator[Verdict]:
        """Measure, judge and edit documents, lazily. Every use of a declared stage comes through here."""
        for doc, finding in self.ready()._findings(docs, read_ahead or self.read_ahead):
            failed = first_failure(self.checks_for(finding), finding.values, histograms)
            yield doc, finding, failed, None if failed and not self.spares(doc) else self.apply(doc, finding)

    def _findings(self, docs: Iterable[Doc], read_ahead: int) -> Iterator[tuple[Doc, Finding]]:
        if read_ahead == 1:
            return ((doc, self.measure(doc)) for doc in docs)
        return itertools.chain.from_iterable(
            zip(group, self.measure_batch(group) if len(group) > 1 else [self.measure(group[0])], strict=True)
            for group in batched(docs, read_ahead)
        )

    def __call__(self, docs: Iterable[Doc]) -> Iterator[Doc]:
        return (result for *_, result in self.evaluate(docs) if result is not None)


def batched(docs: Iterable[SomeDoc], size: int) -> Iterator[list[SomeDoc]]:
    stream = iter(docs)
    while batch := list(itertools.islice(stream, size)):
        yield batch


def _are_documents(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(isinstance(item, Doc) for item in value)
    return isinstance(value, Iterator)


def _rebuild(cls: type[Step], given: dict[str, Any]) -> Step:
    return cls(**given)
