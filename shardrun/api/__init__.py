"""All that a stage may import from the engine."""

from shardrun.api.address import URL_KEYS, host_and_parents, host_of, split_url, url_of
from shardrun.api.corpus import ClusterStep, CorpusStep, RepeatStep, Signature, Survivor
from shardrun.api.doc import (
    HTML,
    UNSEEN,
    Doc,
    FieldPath,
    FieldValue,
    analysis_slot,
    annotate,
    is_html,
    lookup,
    media_type,
    payload,
    unseen_fields,
)
from shardrun.api.errors import UsageError, require, suggest
from shardrun.api.models.messages import Dtype, Model
from shardrun.api.nested import is_list
from shardrun.api.options import Count, Field, File, OptionsOf, Positive, Ratio, Share, option
from shardrun.api.rules import COUNTS, SHARES, Edit, Finding, Label, Rule, linear
from shardrun.api.scoring import Score, ScoringStep
from shardrun.api.source_languages import source_language
from shardrun.api.stage import Stage, compose, per_document
from shardrun.api.step import Resources, Step

__all__ = [
    "COUNTS",
    "HTML",
    "SHARES",
    "UNSEEN",
    "URL_KEYS",
    "ClusterStep",
    "CorpusStep",
    "Count",
    "Doc",
    "Dtype",
    "Edit",
    "Field",
    "FieldPath",
    "FieldValue",
    "File",
    "Finding",
    "Label",
    "Model",
    "OptionsOf",
    "Positive",
    "Ratio",
    "RepeatStep",
    "Resources",
    "Rule",
    "Score",
    "ScoringStep",
    "Share",
    "Signature",
    "Stage",
    "Step",
    "Survivor",
    "UsageError",
    "analysis_slot",
    "annotate",
    "compose",
    "host_and_parents",
    "host_of",
    "is_html",
    "is_list",
    "linear",
    "lookup",
    "media_type",
    "option",
    "payload",
    "per_document",
    "require",
    "source_language",
    "split_url",
    "suggest",
    "unseen_fields",
    "url_of",
]
