from setuptools import Extension, setup

setup(packages=["ledger"], ext_modules=[Extension("ledger._digits", ["csrc/digits.c"])])
