"""The section headings and switches that Moses 4 accepts. It stops at any other."""

_LONG = """
alignment-output-file alternate-weight-setting always-create-direct-transopt beam-threshold
clean-lm-cache config consensus-decoding context-string context-weights context-window
cube-pruning-deterministic-search cube-pruning-diversity cube-pruning-lazy-scoring
cube-pruning-pop-limit daemon decoding-graph-backoff default-non-term-for-empty-range-only
description disable-discarding distortion distortion-limit drop-unknown early-discarding-threshold
early-distortion-cost factor-delimiter feature feature-add feature-name-overwrite feature-overwrite
include-lhs-in-search-graph include-segmentation-in-n-best input-factors input-file input-scores
inputtype labeled-n-best-list lattice-hypo-set lattice-samples link-param-count lmbr-map-weight
lmbr-p lmbr-pruning-factor lmbr-r lmbr-thetas lminimum-bayes-risk lmodel-oov-feature mapping
mark-unknown max-chart-span max-partial-trans-opt max-phrase-length max-trans-opt-per-coverage
mbr-scale mbr-size minimum-bayes-risk minlexr-memory minphr-memory mira monotone-at-punctuation
n-best-factor n-best-list n-best-trees no-cache non-terminals output-factors output-hypo-score
output-search-graph output-search-graph-extended output-search-graph-hypergraph
output-search-graph-pb output-search-graph-slf output-unknowns output-word-graph
phrase-drop-allowed placeholder-factor print-alignment-info print-alignment-info-in-n-best
print-all-derivations print-id print-passthrough print-passthrough-in-n-best recover-input-path
references report-all-factors report-all-factors-in-n-best report-segmentation
report-segmentation-enriched rule-limit s2t-parsing-algorithm search-algorithm segment-time-out
serial server server-keepalive-maxconn server-keepalive-timeout server-log server-maxconn
server-maxconn-backlog server-port server-timeout session-cache-size session-timeout show-weights
sort-word-alignment source-label-overlap spe-aln spe-src spe-trg stack stack-diversity
start-translation-id text-type threads time-out translation-all-details translation-details
translation-option-threshold tree-translation-details unknown-lhs unknown-word-prefix
unknown-word-suffix unpruned-search-graph verbose version weight weight-add weight-file
weight-overwrite xml-brackets xml-input
"""
_SHORT = """
I=weight-i T=translation-details Tall=translation-all-details Ttree=tree-translation-details
aws=alternate-weight-setting b=beam-threshold bl=weight-bl cbd=cube-pruning-diversity
cbds=cube-pruning-deterministic-search cbls=cube-pruning-lazy-scoring cbp=cube-pruning-pop-limit
con=consensus-decoding d=weight-d da=phrase-drop-allowed dd=disable-discarding dl=distortion-limit
dlm=weight-dlm dpb=decoding-graph-backoff du=drop-unknown e=weight-e edc=early-distortion-cost
edt=early-discarding-threshold f=config fd=factor-delimiter g=weight-generation
gl=global-lexical-file glm=weight-glm i=input-file lex=weight-lex lhssg=include-lhs-in-search-graph
lm=weight-l lmbr=lminimum-bayes-risk lr=weight-lr mbr=minimum-bayes-risk mp=monotone-at-punctuation
mu=mark-unknown osg=output-search-graph osgx=output-search-graph-extended owg=output-word-graph
pb=weight-pb pp=weight-pp r=recover-input-path s=stack sd=stack-diversity
slf=output-search-graph-slf slm=weight-slm t=report-segmentation th=threads tm=weight-t
tot=translation-option-threshold tt=report-segmentation-enriched u=weight-u
usg=unpruned-search-graph v=verbose w=weight-w wf=weight-file wt=weight-wt xb=xml-brackets
xi=xml-input
"""
_OLD = """
distortion-file generation-file glm-feature global-lexical-file lmodel-dub lmodel-file
phrase-boundary-source-feature phrase-boundary-target-feature phrase-length-feature
phrase-pair-feature slmodel-beam slmodel-factor slmodel-file source-word-deletion-feature
target-word-insertion-feature ttable-file ttable-limit weight-bl weight-d weight-e weight-generation
weight-glm weight-i weight-l weight-lex weight-lr weight-p weight-pb weight-pp weight-slm weight-t
weight-u weight-w weight-wt word-translation-feature
"""

SHORT_FORMS = dict(pair.split("=") for pair in _SHORT.split())
"""Moses reads these as switches. As section headings it accepts them, but never reads them."""
SECTIONS = frozenset(_LONG.split()) | frozenset(SHORT_FORMS)
OLD_SECTIONS = frozenset(_OLD.split())
"""Accepted only in an ini without [feature]."""
FEATURE_SECTIONS = ("feature", "feature-add", "feature-overwrite", "feature-name-overwrite")
WEIGHT_SECTIONS = ("weight", "weight-add", "weight-overwrite", "weight-file")


def ignored_section(name: str) -> str:
    """What to tell of a section that is headed by a short form."""
    return f"[{name}] is ignored, because Moses reads only long names. Write [{SHORT_FORMS[name]}]."
