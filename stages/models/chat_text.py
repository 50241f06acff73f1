"""The marks that a chat model doesn't read or write as text: its control tokens and its reasoning tags."""

import re

_REASONING = "(?:seed:)?(?:think|thinking|thought)"
_REASONING_START = re.compile(rf"<{_REASONING}>|\[THINK\]|◁think▷|<\|channel\|>analysis")
_REASONING_END = re.compile(rf"</{_REASONING}>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>")

# Servers tokenise a message together with its template, so these would end the user's turn or open another.
CONTROL_TOKEN = re.compile(
    r"<[|｜][^\s<>]{1,40}>|<[^\s<>]{1,40}[|｜]>|<(?:/?s|bos|eos|(?:start|end)_of_turn|/?tool_\w{1,20})>"
    rf"|<</?SYS>>|\[/?(?:INST|SYSTEM_PROMPT|THINK)\]|</?{_REASONING}>|◁/?think▷"
)
# Only the first character is matched, since one mark may lie inside another.
_START_OF_MARK = re.compile(rf"(?=(?i:</?document\b)|{CONTROL_TOKEN.pattern})(.)")


def in_document_tags(text: str) -> str:
    """The text between <document> tags. A space breaks each control token in it, and each such tag."""
    plain = _START_OF_MARK.sub(r"\1 ", text)
    return f"<document>\n{plain}\n</document>"


def after_reasoning(reply: str) -> str | None:
    """A reply without its reasoning, or None if the reasoning never ends.

    The opening tag may be missing, since some templates put it in the prompt.
    """
    answer = _REASONING_END.split(reply)[-1]
    return None if _REASONING_START.search(answer) else answer.strip()
