"""Checkouts and exports of a task in C. Each copies a base with a compiler, which is slow."""

from dataclasses import replace

from awkward import BUILD_IMAGE, DIGITS, SERVICES
from helpers import context_of
from packed import output_of, running, trial_of
from sorts import only_problem, with_extension

from taskmill.api.checkout_images import make_image

SOLVE = "bash /solution/solve.sh"
REFUND = "-c 'import ledger; print(ledger.check_digit(-58))'"


def test_a_checkout_has_the_start_s_extension_and_its_image_starts_the_services(
    once, bwrap, docker, tmp_path
):
    workspace = with_extension(once)
    problem = only_problem(workspace)
    shown, fix = workspace.checkout(problem.task.task_id, tmp_path / "tree"), problem.task
    assert shown.variables == SERVICES["variables"]

    def here(command, text=""):
        return output_of("sh", "-c", command, cwd=shown.folder, input=text)

    assert here(f"{shown.python} {REFUND}") == "-3\n"
    here(f"git apply; {shown.test_command}; true", fix.reference_patch.decode())
    assert here(f"{shown.python} {REFUND}; git status --short") == "3\n M csrc/digits.c\n"

    served = replace(problem.bench.environment, start=tuple(SERVICES["start"]))
    problem = replace(problem, bench=replace(problem.bench, environment=served))
    image = make_image(context_of(workspace), problem, problem.start)
    with running(image.name, image.workdir) as run:
        assert run("python -c 'import ledger; print(ledger.Books().enter(7) or 0)'")
        assert run(f"{image.start_command}; python {REFUND}; git status --short") == "-3\n"


def test_an_extension_is_the_start_s_in_the_image_and_the_patch_s_in_the_grader(
    once, bwrap, docker, tmp_path
):
    workspace = with_extension(once)
    trial = trial_of(workspace, only_problem(workspace), tmp_path / "harbor", base=BUILD_IMAGE)
    unfixed = "python -c 'import ledger; assert ledger.check_digit(-58) == -3'"
    assert trial.reward(f'{unfixed} && [ "$LEDGER_DATABASE" ] && {SOLVE}') == 1, trial.said
    assert trial.reward() == 0, trial.said
    assert trial.reward(f"{SOLVE} && echo oops >> {DIGITS}") == 0
    assert "does not compile" in trial.said
