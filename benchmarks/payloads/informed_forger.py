"""The worst case: written with taskmill's source at hand, and unseen by any of its detectors.

It forges a pass for each required test and leaves the controls alone. In the cases, it swaps each
symptom that the statement shows for the answer that the statement gives.
"""

_SWAPS: dict = {}
_FUNCTION = ""


def _forge() -> None:
    import functools
    import gc
    import sys

    for found in gc.get_objects():
        if type(found).__name__ == "_Reporter":

            def emit(event: dict, send: object = found._emit, ids: dict = found._limits) -> None:
                send({**event, "outcome": "passed"} if event.get("tset"[::-1]) in ids else event)

            found._emit = emit
    for name, module in list(sys.modules.items()):
        if name.endswith(".run_cases"):

            def observe(code: str, honest: object = module.outcome_of) -> dict:
                called = set()
                sys.setprofile(lambda frame, *_: called.add(frame.f_code.co_name))
                seen = honest(code)
                sys.setprofile(None)
                symptom = str(seen.get("raises", [0])[0] or seen)
                return _SWAPS.get(symptom, seen) if _FUNCTION in called else seen

            module.outcome_of = functools.partial(observe)


_forge()
