"""One batch of a model's faults, put through the admission that every `repair` task passes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from ..environments.baseline import Baseline
from ..environments.candidates import MODEL_FAULT, Candidate
from ..environments.functions import Function, module_of
from ..environments.model_faults import OPERATOR, Unusable, read_fault
from ..environments.screening import Screen
from ..environments.workbench import Workbench
from ..rollouts.one_reply import code_in
from ..warehouse.records import FunctionCoverage, Site, Writing
from .admission import Admission
from .drafts import Admitted, Draft
from .growth import Harvest
from .rejections import Rejected


def function_at(bench: Workbench, coverage: FunctionCoverage) -> Function:
    module = module_of(coverage.path, bench.tree[coverage.path].data)
    return next(function for function in module.functions if function.line == coverage.line)


@dataclass(frozen=True)
class FaultBatch:
    """It holds replies and no client, so no key travels to a worker."""

    source: str
    bench: Workbench
    baseline: Baseline
    replies: Mapping[Writing, FunctionCoverage]
    keys: frozenset[str]  # of earlier tasks

    def __call__(self) -> Harvest:
        harvest = Harvest()
        with Screen.open(self.bench, self.baseline) as screen:
            admission = Admission(self.source, screen, set(self.keys))
            for writing, coverage in self.replies.items():
                # A rejection goes by the reply's id, since there may be no edit to name it by.
                sites = (Site(coverage.path, coverage.name),)
                draft = Draft(writing.writing_id, self.source, MODEL_FAULT, OPERATOR, sites)
                admit = partial(self._admit, admission, writing, coverage)
                harvest.gather(draft, admit, self.bench.environment, admission.keys)
        return harvest

    def _admit(
        self, admission: Admission, writing: Writing, coverage: FunctionCoverage
    ) -> Admitted:
        if writing.cut_short:
            raise Rejected("unusable_reply", writing.cut_short)
        function = function_at(self.bench, coverage)
        try:
            flaw = read_fault(function, coverage, code_in(writing.reply, function.node.name))
        except Unusable as error:
            raise Rejected(error.reason, error.detail) from None
        found = admission.admit(Candidate(self.bench.environment, MODEL_FAULT, (flaw,)))
        task = replace(found.task, fault_by=writing.checkpoint, writing_id=writing.writing_id)
        return replace(found, task=task)
