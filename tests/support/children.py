"""Calls native code that may abort, without taking the test run down with it."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from support.oracles import Refused


def in_child(function, *arguments):
    """The result of a call in a forked process, which has everything imported already."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            raise Refused(f"{function.__name__} ended its process") from None
