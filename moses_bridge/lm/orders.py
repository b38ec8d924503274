"""The orders of the language models that are built here."""

import logging

from moses_bridge.core.arguments import check_range

log = logging.getLogger(__name__)

HIGHEST_ORDER = 20
USUAL_ORDERS = {"words": 5, "characters": 10}

_HIGHEST_IN_MOSES = 6


def check_order(order: int) -> None:
    check_range("order", order, 2, HIGHEST_ORDER)
    if order > _HIGHEST_IN_MOSES:
        log.info(f"To load this order, Moses must be compiled with --max-kenlm-order={order}.")
