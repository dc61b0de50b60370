# For editors: written by tools/write_hints.py, and never run. _mirror.py makes these names.
# ruff: noqa
# fmt: off
# mypy: ignore-errors
from numpy.polynomial.hermite import *
from numpy.polynomial.hermite import (
    Hermite as Hermite, herm2poly as herm2poly, hermadd as hermadd, hermcompanion as hermcompanion,
    hermder as hermder, hermdiv as hermdiv, hermdomain as hermdomain, hermfit as hermfit,
    hermfromroots as hermfromroots, hermgauss as hermgauss, hermgrid2d as hermgrid2d,
    hermgrid3d as hermgrid3d, hermint as hermint, hermline as hermline, hermmul as hermmul,
    hermmulx as hermmulx, hermone as hermone, hermpow as hermpow, hermroots as hermroots, hermsub as hermsub,
    hermtrim as hermtrim, hermval as hermval, hermval2d as hermval2d, hermval3d as hermval3d,
    hermvalnd as hermvalnd, hermvander as hermvander, hermvander2d as hermvander2d,
    hermvander3d as hermvander3d, hermweight as hermweight, hermx as hermx, hermzero as hermzero,
    poly2herm as poly2herm,
)
