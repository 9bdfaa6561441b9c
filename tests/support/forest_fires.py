"""Twelve synthetic rows in the format of the UCI Forest Fires table."""

import numpy as np

_HEADER = "X,Y,month,day,FFMC,DMC,DC,ISI,temp,RH,wind,rain,area"
_VALUES = np.random.default_rng(0).uniform([80, 20, 90, 2, 8, 20, 1], [96, 200, 800, 15, 30, 90, 9], (12, 7))
_ROWS = [f"1,2,aug,fri,{','.join(f'{value:.1f}' for value in row)},0,0" for row in _VALUES]
FIRES_CSV = "\n".join([_HEADER, *_ROWS]) + "\n"
