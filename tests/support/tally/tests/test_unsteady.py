"""Tests that no verifier may require."""

import os

import pytest

SEEN = []


def test_goes_first():
    SEEN.append(1)
    assert SEEN


def test_needs_the_one_before():
    assert SEEN


@pytest.mark.parametrize("token", ["same", os.urandom(8).hex()])
def test_moving_id(token):
    assert token


@pytest.mark.skip(reason="never runs")
def test_skipped():
    raise AssertionError


@pytest.mark.xfail
def test_expected_to_fail():
    raise AssertionError
