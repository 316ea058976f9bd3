"""Runs `python -m infermeter`, which serves where the program is not on PATH."""

import os
import sys

from ._program import program

os.execv(program(), ["infermeter", *sys.argv[1:]])
