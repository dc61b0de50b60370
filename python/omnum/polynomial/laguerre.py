# For editors: written by tools/write_hints.py, and never run. _mirror.py makes these names.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
from numpy.polynomial.laguerre import *
from numpy.polynomial.laguerre import (
    Laguerre as Laguerre, lag2poly as lag2poly, lagadd as lagadd, lagcompanion as lagcompanion,
    lagder as lagder, lagdiv as lagdiv, lagdomain as lagdomain, lagfit as lagfit,
    lagfromroots as lagfromroots, laggauss as laggauss, laggrid2d as laggrid2d, laggrid3d as laggrid3d,
    lagint as lagint, lagline as lagline, lagmul as lagmul, lagmulx as lagmulx, lagone as lagone,
    lagpow as lagpow, lagroots as lagroots, lagsub as lagsub, lagtrim as lagtrim, lagval as lagval,
    lagval2d as lagval2d, lagval3d as lagval3d, lagvalnd as lagvalnd, lagvander as lagvander,
    lagvander2d as lagvander2d, lagvander3d as lagvander3d, lagweight as lagweight, lagx as lagx,
    lagzero as lagzero, poly2lag as poly2lag,
)
