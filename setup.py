"""List the packages. setup.cfg's `find:` cannot combine `src/` with `configs/`; all other metadata is there."""

from setuptools import find_packages, setup

setup(packages=[*find_packages("src"), "aminoaseed.presets"])
