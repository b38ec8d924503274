"""markdown-it with GitHub's tables, and with tokens whose `meta` says how they were written."""

import re
from collections.abc import Callable
from functools import cache

from markdown_it import MarkdownIt, rules_inline
from markdown_it.helpers import parseLinkLabel
from markdown_it.rules_inline import StateInline

InlineRule = Callable[[StateInline, bool], bool]

_ADDRESS_END = re.compile(r"""://[^\s<`*\[\]\\]*[^\s<`*\[\]\\?!.,:;_~'")]""")
# What GitHub and site generators add to CommonMark, by the kind of piece that it becomes.
_EXTENSION = re.compile(
    r"""
    (?P<boundary>
        ^\[(?:[ xX]|!\w+|TOC)\](?!\S)                            # tasks, alerts, contents
        | ^\[\^[^\[\]\s]+\]: | ^:(?=\ ) | ^(?::::|!!!).*         # footnotes, definitions, boxes
        | \{%[^{}]*%\} | \{\{[<%][^{}]*\}\} | \{\ ?[\#:.][^{}]*\} # templates, attributes
        | \[(?=[^\[\]]*\]\(\{) | \]\(\{[^()]*\)                  # links to a template's address
        | \$\$[^$]+\$\$ )
    | (?P<lone> \[\^[^\[\]\s]+\] )                               # the mark of a footnote
    | (?P<word>
        \{\{[^{}]*\}\} | (?<!\w):[a-z][a-z\d_+-]{0,40}:(?!\w)    # variables, emoji
        | \[\[[^\[\]]+\]\] | \[[^\[\]]+\]\[[^\[\]]*\]            # links that others resolve
        | (?<!\w)\$(?=\S)[^$\n`]+(?<=\S)\$(?!\w) )
    """,
    re.VERBOSE | re.MULTILINE,
)


class _EveryLinkParser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Nothing is rendered, so `file:` and `data:` are links like any other."""
        return True


@cache
def markdown_parser() -> MarkdownIt:
    parser = _EveryLinkParser("commonmark").enable(["table", "strikethrough"]).disable("text_join")
    rules = parser.inline.ruler
    rules.at("newline", _noting_source(rules_inline.newline))
    rules.at("escape", _noting_source(rules_inline.escape))
    rules.at("backticks", _noting_source(rules_inline.backtick))
    rules.at("autolink", _autolink)
    rules.at("link", _noting_end(rules_inline.link))
    rules.at("image", _noting_end(rules_inline.image))
    rules.after("image", "address", _address)
    rules.after("image", "extension", _extension)
    parser.parse("a")  # it compiles its rules on first use, which threads must not share
    return parser


def _noting_source(rule: InlineRule) -> InlineRule:
    def noting(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matched = rule(state, silent)
        if len(state.tokens) > count:
            state.tokens[-1].meta["raw"] = state.src[start : state.pos]
        return matched

    return noting


def _noting_end(rule: InlineRule) -> InlineRule:
    """Notes a link or image from its `]` on. Text that is also the label is repeated there."""

    def noting(state: StateInline, silent: bool) -> bool:
        start = state.pos + (state.src[state.pos] == "!")
        if state.src.startswith("[^", start) or not rule(state, silent):
            return False
        if not silent:
            bracket = parseLinkLabel(state, start)
            end, label = state.src[bracket : state.pos], state.src[start + 1 : bracket]
            state.tokens[-1].meta["raw"] = f"][{label}]" if end in ("]", "][]") else end
        return True

    return noting


def _autolink(state: StateInline, silent: bool) -> bool:
    start = state.pos
    return rules_inline.autolink(state, True) and _push(state, silent, "word", start)


def _address(state: StateInline, silent: bool) -> bool:
    """A bare web address, which GitHub takes for a link. Rules are asked only at its colon."""
    if silent or not (rest := _ADDRESS_END.match(state.src, state.pos, state.posMax)):
        return False
    if not (scheme := re.search(r"https?\Z", state.pending[-5:])):
        return False
    state.pending, state.pos = state.pending.removesuffix(scheme[0]), rest.end()
    return _push(state, silent, "word", rest.start() - len(scheme[0]))


def _extension(state: StateInline, silent: bool) -> bool:
    """It stays out of the silent search for the end of a link's text."""
    if silent or not (match := _EXTENSION.match(state.src, state.pos, state.posMax)):
        return False
    state.pos = match.end()
    return _push(state, silent, str(match.lastgroup), match.start())


def _push(state: StateInline, silent: bool, kind: str, start: int) -> bool:
    if not silent:
        state.push("verbatim", "", 0).meta.update(kind=kind, raw=state.src[start : state.pos])
    return True
