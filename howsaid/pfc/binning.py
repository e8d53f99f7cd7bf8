"""The parameters of distance histograms. Planning imports this, so it must not import numba."""

from dataclasses import dataclass
from typing import Literal

BinningMethod = Literal["quantile", "width"]


@dataclass(frozen=True)
class Binning:
    """`bin_count` bins of about equal mass ("quantile") or of equal width ("width")."""

    bin_count: int = 20
    method: BinningMethod = "quantile"
