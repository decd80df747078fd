"""The command line, with the toy task, in a process of its own."""

import sys
from types import SimpleNamespace

from distneuro.cli.main import main
from tests.cli.toy import install

install(SimpleNamespace(setitem=dict.__setitem__, setattr=setattr))
sys.exit(main())
